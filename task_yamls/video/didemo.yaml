task: didemo
kind: retrieval
version: 1
description: "DiDeMo: 1,004 videos, each with its sentences joined. Keeping only the first 30 seconds is our reading."
citation: "Hendricks et al. 2017, arXiv 1708.01641"
license: "BSD-2-Clause for the descriptions; each video keeps its own terms"
dataset:
  path: friedrichor/DiDeMo
  split: test
  rows: 1004
  media_root:
    path: friedrichor/DiDeMo
    file: DiDeMo_Videos_mp4_test.tar
    member: video
    local: didemo
columns: {captions: caption}
frames: 48
end: 30
