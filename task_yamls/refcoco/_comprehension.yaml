include: _source.yaml
kind: grounding
columns:
  box: ref_list.ann_info.bbox
box_format: xywh
local_layouts:
  # MiniGPT-v2's flat files. An img_id is the image's name, an underscore and a number.
  - dataset:
      local: refcoco/${stem}_${split}.json
      media_root:
        path: http://images.cocodataset.org/train2014
        local: coco/train2014
    columns:
      image: "{{ img_id.rsplit('_', 1)[0] }}.jpg"
      expression: sents
      box: bbox
# Room for the longest expression to be echoed before its box, and a bound on a model that rambles.
generation:
  max_new_tokens: 128
