version: 1
dataset:
  path: FudanCVL/gRefCOCO
  file: grefs(unc).json
  local: grefcoco/grefs(unc).json
  format: grefcoco
  split: ${split}
  files:
    instances: {path: FudanCVL/gRefCOCO, file: instances.json, local: grefcoco/instances.json}
  media_root:
    path: http://images.cocodataset.org/train2014
    local: coco/train2014
group_by: [targets]
