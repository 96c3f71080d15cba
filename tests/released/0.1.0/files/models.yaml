# URL becomes that of a scripted endpoint, which is gone afterwards, so this study is only ever read and restored.
name: models
repeats: 1
agents:
  coder: {builtin: coder, params: {model: scripted, base_url: URL, key_variable: null, max_turns: 1}}
  player: {builtin: zendo_llm, params: {model: scripted, base_url: URL, key_variable: null}}
tasks:
  game: {world: everlearn/Zendo-v1, params: {tier: attribute, max_examples: 4}}
phases: [{task: game, episodes: 1}]
probe: {episodes: 0}
controls: []
record: summary
