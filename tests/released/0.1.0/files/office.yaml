name: office
repeats: 1
agents:
  nearest: {builtin: nearest}
  llm: {builtin: llm, params: {model: scripted, memory: retrieval, key_variable: null, replay: calls.db}}
  clerk: {class: "clerks.py:Clerk", params: {key_variable: null, replay: calls.db}}
  script: {builtin: workspace, params: {command: ["{python}", answer.py], starting_files: desk}}
tasks:
  tickets: {world: everlearn/Conventions-v1}
phases: [{task: tickets, episodes: 2}]
probe: {episodes: 0}
controls: []
