include: _source.yaml
kind: referring_segmentation
columns:
  mask: ref_list.ann_info.segmentation
local_layouts:
  - dataset:
      local: refcoco/${stem}_${split}.json
      format: flat_refcoco
      files:
        instances: {local: refcoco/instances.json}
      media_root:
        path: http://images.cocodataset.org/train2014
        local: coco/train2014
    columns:
      image: "{{ img_id.rsplit('_', 1)[0] }}.jpg"
      expression: sents
