name: zendo
repeats: 1
agents:
  scientist: {builtin: scientist}
tasks:
  game: {world: everlearn/Zendo-v1, params: {tier: attribute, max_examples: 6}}
phases: [{task: game, episodes: 1}]
probe: {episodes: 0}
controls: []
record: summary
