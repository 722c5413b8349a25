include: mathvista
task: mathvista_test
description: "MathVista test, whose answers are not public. It writes the file that the leaderboard takes."
dataset: {split: test, rows: 5141}
predict_only: true
group_by: null
prompt_sets:
  # Neither peer asks the test split with these.
  vlmevalkit: null
  lmms_eval: null
  lmms_eval_solution: null
  lmms_eval_format: null
