# Two agents learn three trips over a frozen lake, one after another. During the last, a goal melts away.
# Both recover from that change. Only the one that rehearses its past still knows the first two trips at the end.
name: demo
seed: 1                # every other seed derives from this one
repeats: 5             # lifetimes for each agent; the intervals are over these

# The same small neural Q-learner twice, so that any difference is due to replay.
agents:
  plain:
    builtin: dqn
    params: &learner {buffer_size: 500, discount: 0.8, target_rate: 0.3, temperature: 0.05}   # for short trips
  replay:
    builtin: dqn
    params: {<<: *learner, replay: true}

# A task is a Gymnasium environment with its parameters. Here the score is the share of trips that reach a goal.
# On the maps, S is the start, G a goal, H a hole and F ice. The agent sees only which cell it is on.
tasks:
  west:
    world: FrozenLake-v1
    params:
      success_rate: 0.8          # one step in five slips sideways
      max_episode_steps: 20
      desc:
        - FFHF
        - FHFF
        - GFFS
    score: {min: 0, max: 1}
  south:
    world: FrozenLake-v1
    params:
      success_rate: 0.8
      max_episode_steps: 20
      desc:
        - FFSF
        - FHFF
        - FGFH
    score: {min: 0, max: 1}
  east:
    world: FrozenLake-v1
    params:
      success_rate: 0.8
      max_episode_steps: 20
      desc:
        - FFGF
        - FHFF
        - FSFG
    score: {min: 0, max: 1}

# A lifetime. Agents are told the task's name, but never that the world has changed.
phases:
  - {task: west, steps: 1500}
  - {task: south, steps: 1500}
  - task: east
    steps: 3500
    schedule:
      thaw:                      # the ice is no longer slippery, but the nearer goal is now a hole
        start_at_step: 1500
        changes:
          - type: set
            params:
              is_slippery: false
              desc:
                - FFGF
                - FHFF
                - FSFH

# A throw-away copy of the agent is tested on every task, at birth and after each phase. This shows forgetting.
probe: {episodes: 30}

# `frozen` stops learning at the change, which shows what the change cost and what learning won back.
# `fresh` meets each later task with no past, which shows whether the past helped.
controls: [frozen, fresh]
