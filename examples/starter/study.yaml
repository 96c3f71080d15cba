# Check this study with `everlearn check study.yaml`, and run it with `everlearn run study.yaml`.
# After an edit, here or in my_agent.py, a rerun plays only what the edit affects.
name: starter
seed: 1
repeats: 5                       # lifetimes for each agent

agents:
  mine: {class: "my_agent.py:MyAgent", params: {rate: 0.3}}   # params go to __init__
  random: {builtin: random}      # the floor to beat; other builtins include tabular and dqn

# Any Gymnasium environment can be a task; `params` go to gymnasium.make.
# On the maps, S is the start, G a goal, H a hole and F ice.
tasks:
  west:
    world: FrozenLake-v1
    params:
      success_rate: 0.8          # one step in five slips sideways
      max_episode_steps: 20
      desc:
        - HFFH
        - FHFF
        - GFFS
        - FFFF
    score: {min: 0, max: 1}      # the returns that score 0 and 1
  east:
    world: FrozenLake-v1
    params:
      success_rate: 0.8
      max_episode_steps: 20
      desc:
        - GFFH
        - HHFF
        - SFFF
        - HHFG
    score: {min: 0, max: 1}

phases:
  - {task: west, steps: 1200}
  - task: east
    steps: 1600
    schedule:
      thaw:                      # the ice is no longer slippery, but the nearer goal is now a hole
        start_at_step: 800       # from the phase's start; the agent is not told
        changes:
          - type: set
            params:
              is_slippery: false
              desc:
                - GFFH
                - HHFF
                - SFFF
                - HHFH

probe: {episodes: 10}            # tests on every task, at birth and after each phase
