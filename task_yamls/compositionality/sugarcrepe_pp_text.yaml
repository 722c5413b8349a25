group: sugarcrepe_pp_text
description: "SugarCrepe++ without images, for models that embed text. The unweighted mean of the five parts."
aggregate: mean
skip_unsupported: true
tasks: [sugarcrepe_pp_text_replace_att, sugarcrepe_pp_text_replace_obj, sugarcrepe_pp_text_replace_rel, sugarcrepe_pp_text_swap_att, sugarcrepe_pp_text_swap_obj]
