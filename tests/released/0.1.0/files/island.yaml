name: island
repeats: 1
agents:
  explorer: {builtin: explorer}
tasks:
  play: {world: everlearn/Island-v1, params: {episode_seconds: 10, persist: true}, score: none}
phases: [{task: play, episodes: 1}]
probe: {episodes: 0}
controls: []
record: summary
