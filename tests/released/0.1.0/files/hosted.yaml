name: hosted
repeats: 1
agents:
  walker: {submitted: walker}
tasks:
  shop: {world: everlearn/Recommender-v1, params: {episode_steps: 10}}
phases: [{task: shop, steps: 20}]
probe: {episodes: 1}
controls: []
