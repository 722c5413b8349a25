task: msrvtt
kind: retrieval
version: 1
description: "MSR-VTT 1K-A: 1,000 videos with one fixed caption each."
citation: "Xu et al. 2016; split by Yu et al. 2018"
license: "The dataset's own terms"
dataset:
  path: friedrichor/MSR-VTT
  revision: &commit c1af215a96934854f42683c19c51391aaee6f962
  file: msrvtt_test_1k.json
  rows: 1000
  media_root: &videos
    path: friedrichor/MSR-VTT
    revision: *commit
    file: MSRVTT_Videos.zip
    member: video
    local: msrvtt
columns: {id: video_id, video: "{{ video_id }}.mp4", captions: caption}
local_layouts:
  - dataset:
      local: msrvtt/MSRVTT_JSFUSION_test.csv
      media_root: *videos
    columns: {id: video_id, video: "{{ video_id }}.mp4", captions: sentence}
frames: 48
