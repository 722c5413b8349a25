task: webvid_covr
kind: candidate_ranking
version: 1
description: "WebVid-CoVR: find the video that a reference video and an edit describe, among all targets."
citation: "Ventura et al. 2024, arXiv 2308.14746"
license: "The dataset's own terms; the videos are WebVid's"
dataset:
  path: lucas-ventura/WebVid-CoVR
  revision: cb47f879890542578a2c3769cb168c69b927b4d8
  file: webvid8m-covr_test.csv
  format: webvid_covr
  rows: 2556
  files:
    urls: http://imagine.enpc.fr/~ventural/covr/dataset/webvid8m-covr_paths-test.json
local_layouts:
  - dataset:
      local: webvid_covr/webvid8m-covr_test.csv
      format: webvid_covr
      media_root: {local: webvid_covr/videos}
frames: 16
exclude_query_media: true
metrics: [recall@1, recall@5, recall@10, recall@50]
