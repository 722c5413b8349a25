task: vl_quiz
task_alias: vl_quiz
dataset_path: parquet
dataset_kwargs:
  data_files:
    test: /tmp/project/export/vl_quiz.parquet
test_split: test
doc_to_text: prompt
doc_to_image: !function 'vl_tasks._export.hosted.images'
output_type: generate_until
doc_to_target: id
generation_kwargs:
  do_sample: false
  until: []
process_results: !function 'vl_tasks._export.hosted.process_results'
metric_list:
- metric: exact_match
  aggregation: !function 'vl_tasks._export.hosted.aggregate'
  higher_is_better: true
- metric: normalized_match
  aggregation: !function 'vl_tasks._export.hosted.aggregate'
  higher_is_better: true
metadata:
  version: 0
