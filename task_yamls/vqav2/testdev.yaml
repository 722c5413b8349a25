include: _vqav2.yaml
task: vqav2_testdev
description: "VQAv2 test-dev. Its answers are not public, so this writes a submission file and no score."
predict_only: true
# As LLaVA's converter does. The server would mark "Yes." wrong against ten times "yes".
normalize_submission: true
dataset:
  path: https://s3.amazonaws.com/cvmlp/vqa/mscoco/vqa/v2_Questions_Test_mscoco.zip
  member: v2_OpenEnded_mscoco_test-dev2015_questions.json
  local: vqav2/v2_OpenEnded_mscoco_test-dev2015_questions.json
  rows: 107394
  files:
    all_questions:
      path: https://s3.amazonaws.com/cvmlp/vqa/mscoco/vqa/v2_Questions_Test_mscoco.zip
      member: v2_OpenEnded_mscoco_test2015_questions.json
      local: vqav2/v2_OpenEnded_mscoco_test2015_questions.json
  media_root:
    path: http://images.cocodataset.org/test2015
    local: coco/test2015
columns:
  image: "COCO_test2015_{{ '%012d' % image_id }}.jpg"
published:
  - {model: florence-community/Florence-2-base-ft, scores: {vqa_accuracy: 0.797}, source: arXiv 2311.06242}
  - {model: florence-community/Florence-2-large-ft, scores: {vqa_accuracy: 0.817}, source: arXiv 2311.06242}
