include: _mmeb.yaml
task: mmeb_${set}
expand:
  set:
    imagenet-1k:
      description: "MMEB ImageNet-1K: classification, in distribution."
      dataset: {name: ImageNet-1K}
      published:
        - {model: CLIP, scores: {precision@1: 0.558}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.454}, source: arXiv 2410.05160}
    n24news:
      description: "MMEB N24News: classification, in distribution."
      dataset: {name: N24News}
      published:
        - {model: CLIP, scores: {precision@1: 0.347}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.139}, source: arXiv 2410.05160}
    hatefulmemes:
      description: "MMEB HatefulMemes: classification, in distribution."
      dataset: {name: HatefulMemes}
      published:
        - {model: CLIP, scores: {precision@1: 0.511}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.472}, source: arXiv 2410.05160}
    voc2007:
      description: "MMEB VOC2007: classification, in distribution."
      dataset: {name: VOC2007}
      published:
        - {model: CLIP, scores: {precision@1: 0.507}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.643}, source: arXiv 2410.05160}
    sun397:
      description: "MMEB SUN397: classification, in distribution."
      dataset: {name: SUN397}
      published:
        - {model: CLIP, scores: {precision@1: 0.434}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.396}, source: arXiv 2410.05160}
    place365:
      description: "MMEB Place365: classification, out of distribution."
      dataset: {name: Place365}
      published:
        - {model: CLIP, scores: {precision@1: 0.285}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.200}, source: arXiv 2410.05160}
    imagenet-a:
      description: "MMEB ImageNet-A: classification, out of distribution."
      dataset: {name: ImageNet-A}
      published:
        - {model: CLIP, scores: {precision@1: 0.255}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.426}, source: arXiv 2410.05160}
    imagenet-r:
      description: "MMEB ImageNet-R: classification, out of distribution."
      dataset: {name: ImageNet-R}
      published:
        - {model: CLIP, scores: {precision@1: 0.756}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.750}, source: arXiv 2410.05160}
    objectnet:
      description: "MMEB ObjectNet: classification, out of distribution."
      dataset: {name: ObjectNet}
      published:
        - {model: CLIP, scores: {precision@1: 0.434}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.403}, source: arXiv 2410.05160}
    country211:
      description: "MMEB Country211: classification, out of distribution."
      dataset: {name: Country211}
      published:
        - {model: CLIP, scores: {precision@1: 0.192}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.142}, source: arXiv 2410.05160}
    ok-vqa:
      description: "MMEB OK-VQA: VQA, in distribution."
      dataset: {name: OK-VQA}
      published:
        - {model: CLIP, scores: {precision@1: 0.075}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.024}, source: arXiv 2410.05160}
    a-okvqa:
      description: "MMEB A-OKVQA: VQA, in distribution."
      dataset: {name: A-OKVQA}
      published:
        - {model: CLIP, scores: {precision@1: 0.038}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.015}, source: arXiv 2410.05160}
    docvqa:
      description: "MMEB DocVQA: VQA, in distribution."
      dataset: {name: DocVQA}
      published:
        - {model: CLIP, scores: {precision@1: 0.040}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.042}, source: arXiv 2410.05160}
    infographicsvqa:
      description: "MMEB InfographicsVQA: VQA, in distribution."
      dataset: {name: InfographicsVQA}
      published:
        - {model: CLIP, scores: {precision@1: 0.046}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.027}, source: arXiv 2410.05160}
    chartqa:
      description: "MMEB ChartQA: VQA, in distribution."
      dataset: {name: ChartQA}
      published:
        - {model: CLIP, scores: {precision@1: 0.014}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.030}, source: arXiv 2410.05160}
    visual7w:
      description: "MMEB Visual7W: VQA, in distribution."
      dataset: {name: Visual7W}
      published:
        - {model: CLIP, scores: {precision@1: 0.040}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.012}, source: arXiv 2410.05160}
    scienceqa:
      description: "MMEB ScienceQA: VQA, out of distribution."
      dataset: {name: ScienceQA}
      published:
        - {model: CLIP, scores: {precision@1: 0.094}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.079}, source: arXiv 2410.05160}
    vizwiz:
      description: "MMEB VizWiz: VQA, out of distribution."
      dataset: {name: VizWiz}
      published:
        - {model: CLIP, scores: {precision@1: 0.082}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.023}, source: arXiv 2410.05160}
    gqa:
      description: "MMEB GQA: VQA, out of distribution."
      dataset: {name: GQA}
      published:
        - {model: CLIP, scores: {precision@1: 0.413}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.575}, source: arXiv 2410.05160}
    textvqa:
      description: "MMEB TextVQA: VQA, out of distribution."
      dataset: {name: TextVQA}
      published:
        - {model: CLIP, scores: {precision@1: 0.070}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.010}, source: arXiv 2410.05160}
    visualnews_i2t:
      description: "MMEB VisualNews_i2t: retrieval, in distribution."
      dataset: {name: VisualNews_i2t}
      published:
        - {model: CLIP, scores: {precision@1: 0.796}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.524}, source: arXiv 2410.05160}
    mscoco_i2t:
      description: "MMEB MSCOCO_i2t: retrieval, in distribution."
      dataset: {name: MSCOCO_i2t}
      published:
        - {model: CLIP, scores: {precision@1: 0.577}, source: arXiv 2410.05160}
        - {model: google/siglip-so400m-patch14-384, scores: {precision@1: 0.550}, source: arXiv 2410.05160}
