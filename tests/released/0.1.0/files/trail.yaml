name: trail
seed: 3
repeats: 2
agents:
  walker: {class: "walker/walker.py:Walker"}
  table: {builtin: tabular, params: {discount: 0}}
  stumbler: {class: "walker/walker.py:Walker", params: {stumbles_at: 12}}
tasks:
  north: {world: "trails:Trail-v0", score: {min: 0, max: 5}}
  south: {world: "trails:Trail-v0", params: {turn: 1}, score: {min: 0, max: 5}}
  far: {world: "trails:Trail-v0", params: {signs: 4}, score: {min: 0, max: 5}}
phases:
  - {task: north, steps: 60}
  - task: south
    steps: 120
    schedule:
      detour:
        start_at_step: 60
        changes: [{type: reroute, by: 2}]
probe: {episodes: 2}
controls: [frozen, fresh]
metrics: {window: 3}
audit:
  episodes: 5
  tasks:
    north: {variants: {more_signs: {params: {signs: 4}}}}
