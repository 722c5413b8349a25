kind: candidate_ranking
version: 1
citation: "Jiang et al. 2024, VLM2Vec, arXiv 2410.05160"
license: "Each source dataset's own terms"
# The authors' copy of MMEB-eval with the instructions in columns of their own, so that a model can do without.
dataset:
  path: ziyjiang/MMEB_Test_Instruct
  split: test
  rows: 1000
  media_root:
    path: TIGER-Lab/MMEB-eval
    revision: eb3a8af230a66be5c9308cd2be5779b9d6de4cb3
    file: images.zip
    local: mmeb
columns:
  instruction: qry_inst
  query_text: qry_text
  query_image: qry_img_path
  candidate_texts: tgt_text
  relevant: "{{ 0 }}"
image_marker: <|image_1|>
# As in MMEB's CLIP baseline.
fusion: raw_sum
metrics: [precision@1]
