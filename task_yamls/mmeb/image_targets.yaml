include: _mmeb.yaml
task: mmeb_${set}
columns:
  candidate_images: tgt_img_path
  candidate_instruction: tgt_inst
expand:
  set:
    visdial:
      description: "MMEB VisDial: retrieval, in distribution."
      dataset: {name: VisDial}
      columns: {query_image: null}
      published:
        - {model: CLIP, scores: {precision@1: 0.307}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.215}, source: arXiv 2410.05160}
    cirr:
      description: "MMEB CIRR: retrieval, in distribution."
      dataset: {name: CIRR}
      published:
        - {model: CLIP, scores: {precision@1: 0.126}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.151}, source: arXiv 2410.05160}
    visualnews_t2i:
      description: "MMEB VisualNews_t2i: retrieval, in distribution."
      dataset: {name: VisualNews_t2i}
      columns: {query_image: null}
      published:
        - {model: CLIP, scores: {precision@1: 0.789}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.510}, source: arXiv 2410.05160}
    mscoco_t2i:
      description: "MMEB MSCOCO_t2i: retrieval, in distribution."
      dataset: {name: MSCOCO_t2i}
      columns: {query_image: null}
      published:
        - {model: CLIP, scores: {precision@1: 0.595}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.583}, source: arXiv 2410.05160}
    nights:
      description: "MMEB NIGHTS: retrieval, in distribution."
      dataset: {name: NIGHTS}
      published:
        - {model: CLIP, scores: {precision@1: 0.604}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.629}, source: arXiv 2410.05160}
    webqa:
      description: "MMEB WebQA: retrieval, in distribution."
      dataset: {name: WebQA}
      columns: {query_image: null}
      published:
        - {model: CLIP, scores: {precision@1: 0.675}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.581}, source: arXiv 2410.05160}
    fashioniq:
      description: "MMEB FashionIQ: retrieval, out of distribution."
      dataset: {name: FashionIQ}
      published:
        - {model: CLIP, scores: {precision@1: 0.114}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.201}, source: arXiv 2410.05160}
    wiki-ss-nq:
      description: "MMEB Wiki-SS-NQ: retrieval, out of distribution."
      dataset: {name: Wiki-SS-NQ}
      columns: {query_image: null}
      published:
        - {model: CLIP, scores: {precision@1: 0.550}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.551}, source: arXiv 2410.05160}
    oven:
      description: "MMEB OVEN: retrieval, out of distribution."
      dataset: {name: OVEN}
      published:
        - {model: CLIP, scores: {precision@1: 0.411}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.560}, source: arXiv 2410.05160}
    edis:
      description: "MMEB EDIS: retrieval, out of distribution."
      dataset: {name: EDIS}
      columns: {query_image: null}
      published:
        - {model: CLIP, scores: {precision@1: 0.810}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.236}, source: arXiv 2410.05160}
    mscoco:
      description: "MMEB MSCOCO: grounding, in distribution."
      dataset: {name: MSCOCO}
      published:
        - {model: CLIP, scores: {precision@1: 0.338}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.464}, source: arXiv 2410.05160}
    refcoco:
      description: "MMEB RefCOCO: grounding, out of distribution."
      dataset: {name: RefCOCO}
      published:
        - {model: CLIP, scores: {precision@1: 0.569}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.708}, source: arXiv 2410.05160}
    refcoco-matching:
      description: "MMEB RefCOCO-Matching: grounding, out of distribution."
      dataset: {name: RefCOCO-Matching}
      published:
        - {model: CLIP, scores: {precision@1: 0.613}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.508}, source: arXiv 2410.05160}
    visual7w-pointing:
      description: "MMEB Visual7W-Pointing: grounding, out of distribution."
      dataset: {name: Visual7W-Pointing}
      published:
        - {model: CLIP, scores: {precision@1: 0.551}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.701}, source: arXiv 2410.05160}
