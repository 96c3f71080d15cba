# The run is killed after the change, in the middle of a segment.
name: stopped
seed: 4
repeats: 1
agents:
  walker: {class: "walker/walker.py:Walker"}
tasks:
  north: {world: "trails:Trail-v0", score: {min: 0, max: 5}}
phases:
  - {task: north, steps: 20}
  - task: north
    steps: 90
    checkpoint_every: 30
    schedule:
      detour:
        start_at_step: 10
        changes: [{type: reroute}, {type: set, attributes: {signs: 4}}]
probe: {episodes: 2}
controls: [frozen]
metrics: {window: 2}
