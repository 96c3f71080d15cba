name: web
repeats: 1
agents:
  experimenter: {builtin: experimenter}
tasks:
  web: {world: everlearn/Ecosystem-v1}
phases: [{task: web, episodes: 1}]
probe: {episodes: 0}
controls: []
record: summary
