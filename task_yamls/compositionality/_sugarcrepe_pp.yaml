version: 1
citation: "Dumpala et al. 2024, SugarCrepe++, arXiv 2406.11171"
license: "CC BY 4.0 for the annotations; each image keeps its own terms"
dataset:
  path: https://raw.githubusercontent.com/Sri-Harsha/scpp/c083bbf039a5ca215acaf25e7ee736d2ea6f3864/data/${part}.json
  local: sugarcrepe_pp/${part}.json
expand:
  part:
    replace_att: {dataset: {rows: 788}}
    replace_obj: {dataset: {rows: 1652}}
    replace_rel: {dataset: {rows: 1406}}
    swap_att: {dataset: {rows: 666}}
    swap_obj: {dataset: {rows: 245}}
