include: _clip_benchmark
task: imagenet_${variant}
version: 1
license: "Each set's own terms"
expand:
  variant:
    r:
      description: "ImageNet-R, zero-shot among its own 200 classes."
      citation: "Hendrycks et al. 2021, arXiv 2006.16241"
      dataset: {path: clip-benchmark/wds_imagenet-r, rows: 30000}
      published:
        - {model: openai/clip-vit-base-patch32, scores: {top1: 0.6933}, source: OpenCLIP's results}
        - {model: google/siglip-base-patch16-224, scores: {top1: 0.903}, source: OpenCLIP's results}
    a:
      description: "ImageNet-A, zero-shot among its own 200 classes."
      citation: "Hendrycks et al. 2021, arXiv 1907.07174"
      dataset: {path: clip-benchmark/wds_imagenet-a, rows: 7500}
      published:
        - {model: openai/clip-vit-base-patch32, scores: {top1: 0.3155}, source: OpenCLIP's results}
        - {model: google/siglip-base-patch16-224, scores: {top1: 0.4541}, source: OpenCLIP's results}
    v2:
      description: "ImageNet-V2, zero-shot."
      citation: "Recht et al. 2019, arXiv 1902.10811"
      dataset: {path: clip-benchmark/wds_imagenetv2, rows: 10000}
      published:
        - {model: openai/clip-vit-base-patch32, scores: {top1: 0.5592}, source: OpenCLIP's results}
        - {model: google/siglip-base-patch16-224, scores: {top1: 0.6893}, source: OpenCLIP's results}
