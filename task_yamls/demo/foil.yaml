task: demo_foil_${altered}
kind: foil
version: 1
description: "Drawn scenes: tell the caption from one with a wrong ${altered}."
license: MIT
dataset:
  format: drawn_scenes
  options: {count: 50}
columns:
  foil: ${altered}_foil
expand:
  altered: [colour, shape]
