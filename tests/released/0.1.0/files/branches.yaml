branches:
  back: {phases: [{task: north, steps: 20}]}
