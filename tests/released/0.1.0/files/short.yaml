name: short
repeats: 1
agents:
  walker: {class: "walker/walker.py:Walker", params: {boldness: 10}}
tasks:
  north: {world: "trails:Trail-v0", score: {min: 0, max: 5}}
phases: [{task: north, steps: 10}]
probe: {episodes: 2, at: [end]}
controls: []
