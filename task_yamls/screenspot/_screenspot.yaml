kind: pointing
version: 1
columns: {expression: instruction, box: bbox}
box_format: xyxy
generation: {max_new_tokens: 128}
prompt:
  # The wording with which ScreenSpot-Pro's authors ask Qwen2-VL.
  qwen2_vl: 'Output the bounding box in the image corresponding to the instruction "{{ expression }}" with grounding.'
