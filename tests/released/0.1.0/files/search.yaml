name: bolder
study: short.yaml
space:
  boldness: {int: [0, 9]}
objectives: final_score
sampler: random
budget: {trials: 1}
confirm: {repeats: 2}
