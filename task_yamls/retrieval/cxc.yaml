include: _coco_5k.yaml
task: cxc
kind: rated_retrieval
description: "Crisscrossed Captions: four directions and three correlations. The last two thresholds and the draws are our reading."
citation: "Parekh et al. 2021, arXiv 2004.15020"
dataset:
  format: cxc
  files: &ratings
    sits:
      path: https://raw.githubusercontent.com/google-research-datasets/Crisscrossed-Captions/7d6634be173a6f6a16ab1e61bebc217de8444513/data/sits_test.csv
      local: cxc/sits_test.csv
    sts:
      path: https://raw.githubusercontent.com/google-research-datasets/Crisscrossed-Captions/7d6634be173a6f6a16ab1e61bebc217de8444513/data/sts_test.csv
      local: cxc/sts_test.csv
    sis:
      path: https://raw.githubusercontent.com/google-research-datasets/Crisscrossed-Captions/7d6634be173a6f6a16ab1e61bebc217de8444513/data/sis_test.csv
      local: cxc/sis_test.csv
local_layouts:
  # Karpathy's own file.
  - dataset:
      local: coco/karpathy*/dataset_coco.json
      format: cxc
      files: *ratings
      media_root: {path: "http://images.cocodataset.org/val2014", local: coco/val2014}
sits_threshold: 3
sts_threshold: 3
sis_threshold: 2.5
