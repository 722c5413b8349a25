group: aro
description: "ARO: attribution, relation and order, on MTEB's copies. Each figure is pooled over its rows."
aggregate: none
tasks: [aro_relation_pooled, aro_attribution_pooled, aro_coco_order, aro_flickr_order]
