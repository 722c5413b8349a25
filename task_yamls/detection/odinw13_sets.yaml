task: odinw13_${set}
kind: detection
version: 1
description: "One of the 13 sets of Object Detection in the Wild: its validation images, with its own categories."
citation: "Li et al. 2022, arXiv 2112.03857"
dataset:
  path: kcz358/ODinW-13
  # The copy's only split, which holds each set's validation images.
  split: test
columns:
  objects: "{{ {'bbox': bboxes, 'label': labels} | tojson }}"
box_format: xyxy
prompt:
  # <OD> knows only its own classes, so each category is asked for by name.
  florence2: "<OPEN_VOCABULARY_DETECTION>{{ each_label }}"
  # QwenLM/Qwen3-VL: evaluation/ODinW-13/dataset_utils.py
  qwen3_vl: "Locate every instance that belongs to the following categories: '{{ labels | join(', ') }}'.
    Report bbox coordinates in JSON format."
generation:
  max_new_tokens: 1024
expand:
  set:
    aerial_maritime_drone:
      dataset: {filter: "dataset_name == 'AerialMaritimeDrone'", rows: 15}
      license: Public domain
    aquarium:
      dataset: {filter: "dataset_name == 'Aquarium'", rows: 127}
      license: CC BY 4.0
    cottontail_rabbits:
      dataset: {filter: "dataset_name == 'CottontailRabbits'", rows: 19}
      license: Public domain
    ego_hands:
      dataset: {filter: "dataset_name == 'EgoHands'", rows: 480}
      license: CC BY 4.0
    north_america_mushrooms:
      dataset: {filter: "dataset_name == 'NorthAmericaMushrooms'", rows: 5}
      license: Public domain
    packages:
      dataset: {filter: "dataset_name == 'Packages'", rows: 4}
      license: Public domain
    pascal_voc:
      dataset: {filter: "dataset_name == 'PascalVOC'", rows: 3422}
      license: CC BY 4.0
    pistols:
      dataset: {filter: "dataset_name == 'pistols'", rows: 297}
      license: Public domain
    pothole:
      dataset: {filter: "dataset_name == 'pothole'", rows: 133}
      license: ODbL 1.0
    raccoon:
      dataset: {filter: "dataset_name == 'Raccoon'", rows: 29}
      license: MIT
    shellfish:
      dataset: {filter: "dataset_name == 'ShellfishOpenImages'", rows: 116}
      license: CC BY 4.0
    thermal_dogs_and_people:
      dataset: {filter: "dataset_name == 'thermalDogsAndPeople'", rows: 41}
      license: None stated
    vehicles:
      dataset: {filter: "dataset_name == 'VehiclesOpenImages'", rows: 250}
      license: CC BY 4.0
