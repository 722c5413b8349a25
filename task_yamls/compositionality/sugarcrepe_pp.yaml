group: sugarcrepe_pp
description: "SugarCrepe++: two true captions against one foil. The unweighted mean of the five parts with images."
aggregate: mean
tasks: [sugarcrepe_pp_replace_att, sugarcrepe_pp_replace_obj, sugarcrepe_pp_replace_rel, sugarcrepe_pp_swap_att, sugarcrepe_pp_swap_obj]
also_report: [sugarcrepe_pp_text]
