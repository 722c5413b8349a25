group: mmeb
description: "MMEB: the mean of all 36 sets, with the means by meta-task and by distribution."
aggregate: mean
tasks: [
  mmeb_imagenet_1k, mmeb_n24news, mmeb_hatefulmemes, mmeb_voc2007, mmeb_sun397, mmeb_place365,
  mmeb_imagenet_a, mmeb_imagenet_r, mmeb_objectnet, mmeb_country211, mmeb_ok_vqa, mmeb_a_okvqa, mmeb_docvqa,
  mmeb_infographicsvqa, mmeb_chartqa, mmeb_visual7w, mmeb_scienceqa, mmeb_vizwiz, mmeb_gqa, mmeb_textvqa,
  mmeb_visdial, mmeb_cirr, mmeb_visualnews_t2i, mmeb_visualnews_i2t, mmeb_mscoco_t2i, mmeb_mscoco_i2t,
  mmeb_nights, mmeb_webqa, mmeb_fashioniq, mmeb_wiki_ss_nq, mmeb_oven, mmeb_edis, mmeb_mscoco, mmeb_refcoco,
  mmeb_refcoco_matching, mmeb_visual7w_pointing
]
also_report: [mmeb_classification, mmeb_vqa, mmeb_retrieval, mmeb_grounding, mmeb_ind, mmeb_ood]
