task: videomme
kind: multiple_choice
version: 1
description: "Video-MME without subtitles: three questions on each of 900 videos, of up to an hour."
citation: "Fu et al. 2024, arXiv 2405.21075"
license: "for academic research only; it may not be redistributed"
dataset:
  path: lmms-eval/Video-MME
  split: test
  rows: 2700
  media_root:
    path: lmms-eval/Video-MME
    file: "videos_chunked_{01..20}.zip"
    member: data
    local: videomme
columns:
  id: question_id
  video: "{{ videoID }}.mp4"
  choices: options  # each starts with its letter
frames: 8
letters: ABCD
answer_format: letter
parser: videomme
group_by: [duration, domain, sub_category, task_type]
generation:
  max_new_tokens: 16
prompt_sets:
  # MME-Benchmarks/Video-MME, README.md
  official: "Select the best answer to the following multiple-choice question based on the video. \
    Respond with only the letter (A, B, C, or D) of the correct option.\n\
    {{ question }}\n{{ choices | join('\\n') }}\nThe best answer is:"
  # lmms_eval/tasks/videomme. It names subtitles even where there are none.
  lmms_eval: "Select the best answer to the following multiple-choice question based on the video and the subtitles. \
    Respond with only the letter (A, B, C, or D) of the correct option.\n\
    {{ question }}\n{{ choices | join('\\n') }}\n\nAnswer with the option's letter from the given choices directly."
  # vlmeval/dataset/videomme.py
  vlmevalkit: "\nThese are the frames of a video. \
    Select the best answer to the following multiple-choice question based on the video. \
    Respond with only the letter (A, B, C, or D) of the correct option.\n\
    Question: {{ question }}\n{{ choices | join('\\n') }}\nAnswer: "
