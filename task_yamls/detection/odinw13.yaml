group: odinw13
description: "Object Detection in the Wild: the mean of COCO's box AP over 13 sets, each with its own categories."
tasks:
  - odinw13_aerial_maritime_drone
  - odinw13_aquarium
  - odinw13_cottontail_rabbits
  - odinw13_ego_hands
  - odinw13_north_america_mushrooms
  - odinw13_packages
  - odinw13_pascal_voc
  - odinw13_pistols
  - odinw13_pothole
  - odinw13_raccoon
  - odinw13_shellfish
  - odinw13_thermal_dogs_and_people
  - odinw13_vehicles
aggregate: mean
