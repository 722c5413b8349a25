task: msvd
kind: retrieval
version: 1
description: "MSVD: 670 videos, with every caption as a query."
citation: "Chen and Dolan 2011"
license: "The dataset's own terms"
dataset:
  path: friedrichor/MSVD
  revision: &commit 9aa95a3039c106ee9e0969d82d7ce5a9efab1196
  file: msvd_test.json
  rows: 670
  media_root: &videos
    path: friedrichor/MSVD
    revision: *commit
    file: MSVD_Videos.zip
    member: YouTubeClips
    local: msvd
columns: {id: video_id, video: "{{ video_id }}.avi", captions: caption}
local_layouts:
  - dataset:
      local: msvd/captions_msvd.json
      format: xpool_msvd
      files:
        clips: {local: msvd/test_list.txt}
      media_root: *videos
frames: 48
