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
