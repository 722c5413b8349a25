kind: grounding
version: 1
license: "Apache-2.0 for the expressions; each COCO image keeps its own terms"
# One record for each image, with its objects and their sentences nested inside.
dataset:
  path: jxu124/refcoco-benchmark
  revision: 2f2f892835bbf44b4db81f1c4ad6d46a3e9e4359
  unnest: [ref_list, ref_list.ref_info.sentences]
columns:
  id: ref_list.ref_info.sentences.sent_id
  expression: ref_list.ref_info.sentences.sent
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
