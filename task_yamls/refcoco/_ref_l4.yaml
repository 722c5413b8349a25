kind: grounding_by_class
version: 1
citation: "Chen et al. 2024, arXiv 2406.16866"
license: "CC BY-NC 4.0; each image keeps the terms of COCO or Objects365"
dataset:
  path: JierunChen/Ref-L4
  media_root:
    path: JierunChen/Ref-L4
    file: images.tar.gz
    local: ref_l4/images
columns:
  image: file_name
  expression: caption
  box: bbox
  category: "{{ ori_category_id | default('', true) }}"
box_format: xywh
metrics:
  - accuracy_above@0.5
  - accuracy_above@0.75
  - accuracy_above@0.9
  - mean_accuracy_above
  - class_accuracy_above@0.5
  - class_mean_accuracy_above
group_by:
  size: "{{ 'small' if bbox[2] * bbox[3] < 128 * 128 else 'large' if bbox[2] * bbox[3] > 256 * 256 else 'medium' }}"
# Room for a long expression to be echoed before its box.
generation:
  max_new_tokens: 256
# The class of Objects365 that the authors' evaluator counts each COCO class as. It takes buses and birds for one.
aliases: {
  refcoco_1: o365_1, refcoco_2: o365_47, refcoco_3: o365_6, refcoco_4: o365_59, refcoco_5: o365_115,
  refcoco_6: o365_56, refcoco_7: o365_117, refcoco_8: o365_66, refcoco_9: o365_22, refcoco_10: o365_41,
  refcoco_11: o365_177, refcoco_13: o365_128, refcoco_14: o365_250, refcoco_15: o365_25, refcoco_16: o365_56,
  refcoco_17: o365_140, refcoco_18: o365_93, refcoco_19: o365_79, refcoco_20: o365_100, refcoco_21: o365_97,
  refcoco_22: o365_145, refcoco_23: o365_296, refcoco_24: o365_179, refcoco_25: o365_181, refcoco_27: o365_39,
  refcoco_28: o365_40, refcoco_31: o365_13, refcoco_32: o365_44, refcoco_33: o365_194, refcoco_34: o365_220,
  refcoco_35: o365_119, refcoco_36: o365_174, refcoco_37: o365_100000, refcoco_38: o365_155, refcoco_39: o365_138,
  refcoco_40: o365_114, refcoco_41: o365_146, refcoco_42: o365_147, refcoco_43: o365_205, refcoco_44: o365_9,
  refcoco_46: o365_36, refcoco_47: o365_11, refcoco_48: o365_89, refcoco_49: o365_85, refcoco_50: o365_94,
  refcoco_51: o365_26, refcoco_52: o365_113, refcoco_53: o365_83, refcoco_54: o365_266, refcoco_55: o365_104,
  refcoco_56: o365_142, refcoco_57: o365_153, refcoco_58: o365_235, refcoco_59: o365_144, refcoco_60: o365_151,
  refcoco_61: o365_98, refcoco_62: o365_3, refcoco_63: o365_51, refcoco_64: o365_26, refcoco_65: o365_76,
  refcoco_67: o365_98, refcoco_70: o365_154, refcoco_72: o365_37, refcoco_73: o365_74, refcoco_74: o365_116,
  refcoco_75: o365_133, refcoco_76: o365_107, refcoco_77: o365_62, refcoco_78: o365_164, refcoco_79: o365_135,
  refcoco_80: o365_278, refcoco_81: o365_82, refcoco_82: o365_134, refcoco_84: o365_19, refcoco_85: o365_95,
  refcoco_86: o365_31, refcoco_87: o365_170, refcoco_88: o365_70, refcoco_89: o365_328, refcoco_90: o365_227
  }
