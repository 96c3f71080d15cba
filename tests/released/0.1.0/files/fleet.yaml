name: fleet
repeats: 1
agents:
  random: {builtin: random}
  tuner: {builtin: tuner}
  dqn: {builtin: dqn, params: {hidden: 4, replay: true, ewc: true}}
  linear: {builtin: linear}
  bandit: {builtin: bandit}
tasks:
  fleet: {world: everlearn/Ops-v1, params: {episode_steps: 5, servers: 2}}
phases: [{task: fleet, episodes: 2}]
probe: {episodes: 0}
controls: []
