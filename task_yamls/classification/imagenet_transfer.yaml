include: imagenet
task: imagenet_${method}
train:
  dataset: {split: train}
expand:
  method:
    probe:
      kind: linear_probe
      description: "ImageNet: logistic regression on frozen embeddings."
    finetune:
      kind: fine_tuned_classification
      description: "ImageNet: the image encoder fine-tuned by ALIGN's recipe."
      # ALIGN's: 100 epochs of the head, the rate falling to a fifth every 30. As many again are our reading.
      recipe:
        batch_size: 1024
        head_steps: 125100
        head_learning_rate: 0.1
        steps: 125100
        learning_rate: 0.01
        encoder_rate_factor: 0.1
        schedule: step
        decay_every: 37530
        weight_decay: 0
        min_crop: 0.08
