include: _vqav2.yaml
task: vqav2_val
description: "VQAv2 validation. Many models were tuned on it, so it is not comparable with test-dev."
dataset:
  path: https://s3.amazonaws.com/cvmlp/vqa/mscoco/vqa/v2_Questions_Val_mscoco.zip
  member: v2_OpenEnded_mscoco_val2014_questions.json
  local: vqav2/v2_OpenEnded_mscoco_val2014_questions.json
  rows: 214354
  files:
    annotations:
      path: https://s3.amazonaws.com/cvmlp/vqa/mscoco/vqa/v2_Annotations_Val_mscoco.zip
      member: v2_mscoco_val2014_annotations.json
      local: vqav2/v2_mscoco_val2014_annotations.json
  media_root:
    path: http://images.cocodataset.org/val2014
    local: coco/val2014
columns:
  image: "COCO_val2014_{{ '%012d' % image_id }}.jpg"
local_layouts:
  - dataset: {path: lmms-lab-encoder/VQAv2, split: validation}
    columns: {id: question_id, answers: answers.*.answer}
metrics: [vqa_accuracy, vqa_accuracy_yes_no, vqa_accuracy_number, vqa_accuracy_other, vqa_accuracy_normalized]
