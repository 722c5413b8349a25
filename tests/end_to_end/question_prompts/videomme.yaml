official:
  settings:
    max_new_tokens: 16
  rows:
  - - user: "[8 frames]Select the best answer to the following multiple-choice question based on the video. Respond with only the letter (A, B, C, or D) of the correct option.\nWhat colour is thing 0?\nA. Red.\nB. Green.\nC. Blue.\nD. White.\nThe best answer is:"
  - - user: "[8 frames]Select the best answer to the following multiple-choice question based on the video. Respond with only the letter (A, B, C, or D) of the correct option.\nWhat colour is thing 1?\nA. Red.\nB. Green.\nC. Blue.\nD. White.\nThe best answer is:"
  - - user: "[8 frames]Select the best answer to the following multiple-choice question based on the video. Respond with only the letter (A, B, C, or D) of the correct option.\nWhat colour is thing 2?\nA. Red.\nB. Green.\nC. Blue.\nD. White.\nThe best answer is:"
lmms_eval:
  settings:
    max_new_tokens: 16
  rows:
  - - user: "[8 frames]Select the best answer to the following multiple-choice question based on the video and the subtitles. Respond with only the letter (A, B, C, or D) of the correct option.\nWhat colour is thing 0?\nA. Red.\nB. Green.\nC. Blue.\nD. White.\n\nAnswer with the option's letter from the given choices directly."
  - - user: "[8 frames]Select the best answer to the following multiple-choice question based on the video and the subtitles. Respond with only the letter (A, B, C, or D) of the correct option.\nWhat colour is thing 1?\nA. Red.\nB. Green.\nC. Blue.\nD. White.\n\nAnswer with the option's letter from the given choices directly."
  - - user: "[8 frames]Select the best answer to the following multiple-choice question based on the video and the subtitles. Respond with only the letter (A, B, C, or D) of the correct option.\nWhat colour is thing 2?\nA. Red.\nB. Green.\nC. Blue.\nD. White.\n\nAnswer with the option's letter from the given choices directly."
vlmevalkit:
  settings:
    max_new_tokens: 16
  rows:
  - - user: "[8 frames]\nThese are the frames of a video. Select the best answer to the following multiple-choice question based on the video. Respond with only the letter (A, B, C, or D) of the correct option.\nQuestion: What colour is thing 0?\nA. Red.\nB. Green.\nC. Blue.\nD. White.\nAnswer: "
  - - user: "[8 frames]\nThese are the frames of a video. Select the best answer to the following multiple-choice question based on the video. Respond with only the letter (A, B, C, or D) of the correct option.\nQuestion: What colour is thing 1?\nA. Red.\nB. Green.\nC. Blue.\nD. White.\nAnswer: "
  - - user: "[8 frames]\nThese are the frames of a video. Select the best answer to the following multiple-choice question based on the video. Respond with only the letter (A, B, C, or D) of the correct option.\nQuestion: What colour is thing 2?\nA. Red.\nB. Green.\nC. Blue.\nD. White.\nAnswer: "
