# Keys and values of released checkpoints' JSON files, by checkpoint and file. Left out are chat templates, tokens
# that no test uses, and the defaults that transformers 4 wrote into every config.
# tests/builtin/models/hf/test_released_checkpoints.py holds them against the released files.

florence-community/Florence-2-base:
  config:
    {architectures: [Florence2ForConditionalGeneration], dtype: float16, image_token_id: 51289, is_encoder_decoder: true,
      model_type: florence2, text_config: {activation_dropout: 0.1, activation_function: gelu, add_bias_logits: false,
        add_final_layer_norm: false, attention_dropout: 0.1, classif_dropout: 0.1, classifier_dropout: 0.0,
        d_model: 768, decoder_attention_heads: 12, decoder_ffn_dim: 3072, decoder_layerdrop: 0.0, decoder_layers: 6,
        dropout: 0.1, early_stopping: true, encoder_attention_heads: 12, encoder_ffn_dim: 3072, encoder_layerdrop: 0.0,
        encoder_layers: 6, forced_bos_token_id: 0, gradient_checkpointing: false, init_std: 0.02, max_position_embeddings: 1024,
        model_type: bart, no_repeat_ngram_size: 3, normalize_before: false, num_beams: 3, num_hidden_layers: 6,
        scale_embedding: false, use_cache: true, vocab_size: 51328}, transformers_version: 4.56.1, vision_config: {
        activation_function: gelu, depths: [1, 1, 9, 1], dim_embed: [128, 256, 512, 1024], drop_path_rate: 0.1,
        embed_dim: [128, 256, 512, 1024], enable_checkpoint: false, image_feature_source: [spatial_avg_pool,
          temporal_avg_pool], image_pos_embed: {max_pos_embeddings: 50, type: learned_abs_2d}, in_channels: 3,
        initializer_range: 0.02, max_pos_embeddings: 50, max_position_embeddings: 50, max_temporal_embeddings: 100,
        mlp_ratio: 4.0, model_type: florence_vision, num_groups: [4, 8, 16, 32], num_heads: [4, 8, 16,
          32], patch_padding: [3, 1, 1, 1], patch_prenorm: [false, true, true, true], patch_size: [7,
          3, 3, 3], patch_stride: [4, 2, 2, 2], projection_dim: 768, qkv_bias: true, visual_temporal_embedding: {
          max_temporal_embeddings: 100, type: COSINE}, window_size: 12}}
  generation_config:
    {_from_model_config: true, bos_token_id: 0, decoder_start_token_id: 2, early_stopping: true, eos_token_id: 2,
      forced_bos_token_id: 0, forced_eos_token_id: 2, no_repeat_ngram_size: 3, num_beams: 3, pad_token_id: 1,
      transformers_version: 4.56.1}
  preprocessor_config:
    {auto_map: {AutoProcessor: processing_florence2.Florence2Processor}, crop_size: {height: 768, width: 768},
      do_center_crop: false, do_convert_rgb: null, do_normalize: true, do_rescale: true, do_resize: true,
      image_mean: [0.485, 0.456, 0.406], image_processor_type: CLIPImageProcessor, image_seq_length: 577,
      image_std: [0.229, 0.224, 0.225], processor_class: Florence2Processor, resample: 3, rescale_factor: 0.00392156862745098,
      size: {height: 768, width: 768}}
  processor_config:
    {num_additional_image_tokens: 0, processor_class: Florence2Processor}

openai/clip-vit-base-patch32:
  config:
    {architectures: [CLIPModel], initializer_factor: 1.0, logit_scale_init_value: 2.6592, model_type: clip,
      projection_dim: 512, text_config: {attention_dropout: 0.0, bos_token_id: 0, dropout: 0.0, eos_token_id: 2,
        hidden_act: quick_gelu, hidden_size: 512, initializer_factor: 1.0, initializer_range: 0.02, intermediate_size: 2048,
        layer_norm_eps: 1.0e-05, max_position_embeddings: 77, model_type: clip_text_model, num_attention_heads: 8,
        num_hidden_layers: 12, pad_token_id: 1, projection_dim: 512, tie_word_embeddings: true, transformers_version: 4.16.0.dev0,
        vocab_size: 49408}, vision_config: {attention_dropout: 0.0, dropout: 0.0, hidden_act: quick_gelu,
        hidden_size: 768, image_size: 224, initializer_factor: 1.0, initializer_range: 0.02, intermediate_size: 3072,
        layer_norm_eps: 1.0e-05, model_type: clip_vision_model, num_attention_heads: 12, num_hidden_layers: 12,
        patch_size: 32, projection_dim: 512, tie_word_embeddings: true, transformers_version: 4.16.0.dev0}}

google/siglip2-base-patch16-naflex:
  config:
    {architectures: [Siglip2Model], initializer_factor: 1.0, model_type: siglip2, text_config: {model_type: siglip2_text_model,
        vocab_size: 256000}, torch_dtype: float32, transformers_version: 4.49.0.dev0, vision_config: {
        model_type: siglip2_vision_model}}
  preprocessor_config:
    {do_convert_rgb: null, do_normalize: true, do_rescale: true, do_resize: true, image_mean: [0.5, 0.5,
        0.5], image_processor_type: Siglip2ImageProcessorFast, image_std: [0.5, 0.5, 0.5], max_num_patches: 256,
      patch_size: 16, processor_class: Siglip2Processor, resample: 2, rescale_factor: 0.00392156862745098}
  tokenizer_config:
    {add_bos_token: false, add_eos_token: true, added_tokens_decoder: {'0': {content: <pad>, special: true},
        '1': {content: <eos>, special: true}, '2': {content: <bos>, special: true}, '3': {content: <unk>,
          special: true}}, bos_token: <bos>, clean_up_tokenization_spaces: false, do_lower_case: true,
      eos_token: <eos>, extra_special_tokens: {}, model_input_names: [input_ids], model_max_length: 1000000000000000019884624838656,
      pad_token: <pad>, padding_side: right, processor_class: Siglip2Processor, sp_model_kwargs: {}, spaces_between_special_tokens: false,
      tokenizer_class: GemmaTokenizer, unk_token: <unk>, use_default_system_prompt: false}

kakaobrain/align-base:
  config:
    {architectures: [AlignModel], initializer_range: 0.02, model_type: align, projection_dim: 640, temperature_init_value: 1.0,
      text_config: {attention_probs_dropout_prob: 0.1, hidden_act: gelu, hidden_dropout_prob: 0.1, hidden_size: 768,
        initializer_range: 0.02, intermediate_size: 3072, layer_norm_eps: 1.0e-12, max_position_embeddings: 512,
        model_type: align_text_model, num_attention_heads: 12, num_hidden_layers: 12, pad_token_id: 0,
        position_embedding_type: absolute, tie_word_embeddings: true, transformers_version: 4.27.0.dev0,
        type_vocab_size: 2, use_cache: true, vocab_size: 30522}, torch_dtype: float32, vision_config: {
        architectures: [EfficientNetForImageClassification], batch_norm_eps: 0.001, batch_norm_momentum: 0.99,
        depth_coefficient: 3.1, depth_divisor: 8, depthwise_padding: [], drop_connect_rate: 0.2, dropout_rate: 0.5,
        expand_ratios: [1, 6, 6, 6, 6, 6, 6], hidden_act: swish, hidden_dim: 640, image_size: 289, in_channels: [
          32, 16, 24, 40, 80, 112, 192], initializer_range: 0.02, kernel_sizes: [3, 3, 5, 3, 5, 5, 3],
        model_type: align_vision_model, num_block_repeats: [1, 2, 2, 3, 3, 4, 1], num_channels: 3, num_hidden_layers: 64,
        out_channels: [16, 24, 40, 80, 112, 192, 320], pooling_type: mean, squeeze_expansion_ratio: 0.25,
        strides: [1, 2, 2, 2, 1, 2, 1], tie_word_embeddings: true, torch_dtype: float32, transformers_version: 4.27.0.dev0,
        width_coefficient: 2.0}}
  preprocessor_config:
    {crop_size: {height: 289, width: 289}, do_center_crop: true, do_normalize: false, do_rescale: true,
      do_resize: true, image_mean: [0.5, 0.5, 0.5], image_processor_type: EfficientNetImageProcessor,
      image_std: [0.5, 0.5, 0.5], include_top: false, processor_class: AlignProcessor, resample: 2, rescale_factor: 0.00784313725490196,
      rescale_offset: true, size: {height: 346, width: 346}}
  tokenizer_config:
    {cls_token: '[CLS]', do_basic_tokenize: true, do_lower_case: true, mask_token: '[MASK]', model_max_length: 64,
      never_split: null, pad_token: '[PAD]', processor_class: AlignProcessor, sep_token: '[SEP]', special_tokens_map_file: null,
      strip_accents: null, tokenize_chinese_chars: true, tokenizer_class: BertTokenizer, unk_token: '[UNK]'}

Qwen/Qwen2.5-VL-3B-Instruct:
  config:
    {architectures: [Qwen2_5_VLForConditionalGeneration], attention_dropout: 0.0, bos_token_id: 151643,
      eos_token_id: 151645, vision_start_token_id: 151652, vision_end_token_id: 151653, vision_token_id: 151654,
      image_token_id: 151655, video_token_id: 151656, hidden_act: silu, hidden_size: 2048, initializer_range: 0.02,
      intermediate_size: 11008, max_position_embeddings: 128000, max_window_layers: 70, model_type: qwen2_5_vl,
      num_attention_heads: 16, num_hidden_layers: 36, num_key_value_heads: 2, rms_norm_eps: 1.0e-06, rope_theta: 1000000.0,
      sliding_window: 32768, tie_word_embeddings: true, torch_dtype: bfloat16, transformers_version: 4.41.2,
      use_cache: true, use_sliding_window: false, vision_config: {depth: 32, hidden_act: silu, hidden_size: 1280,
        intermediate_size: 3420, num_heads: 16, in_chans: 3, out_hidden_size: 2048, patch_size: 14, spatial_merge_size: 2,
        spatial_patch_size: 14, window_size: 112, fullatt_block_indexes: [7, 15, 23, 31], tokens_per_second: 2,
        temporal_patch_size: 2}, rope_scaling: {type: mrope, mrope_section: [16, 24, 24]}, vocab_size: 151936}
  generation_config:
    {bos_token_id: 151643, pad_token_id: 151643, do_sample: true, eos_token_id: [151645, 151643], repetition_penalty: 1.05,
      temperature: 1.0e-06, transformers_version: 4.49.0}
  preprocessor_config:
    {min_pixels: 3136, max_pixels: 12845056, patch_size: 14, temporal_patch_size: 2, merge_size: 2, image_mean: [
        0.48145466, 0.4578275, 0.40821073], image_std: [0.26862954, 0.26130258, 0.27577711], image_processor_type: Qwen2VLImageProcessor,
      processor_class: Qwen2_5_VLProcessor}
  tokenizer_config:
    {add_prefix_space: false, added_tokens_decoder: {'151643': {content: <|endoftext|>, special: true},
        '151644': {content: <|im_start|>, special: true}, '151645': {content: <|im_end|>, special: true},
        '151646': {content: <|object_ref_start|>, special: true}, '151647': {content: <|object_ref_end|>,
          special: true}, '151648': {content: <|box_start|>, special: true}, '151649': {content: <|box_end|>,
          special: true}, '151652': {content: <|vision_start|>, special: true}, '151653': {content: <|vision_end|>,
          special: true}, '151654': {content: <|vision_pad|>, special: true}, '151655': {content: <|image_pad|>,
          special: true}, '151656': {content: <|video_pad|>, special: true}}, bos_token: null, clean_up_tokenization_spaces: false,
      eos_token: <|im_end|>, errors: replace, model_max_length: 131072, pad_token: <|endoftext|>, split_special_tokens: false,
      tokenizer_class: Qwen2Tokenizer, unk_token: null, add_bos_token: false}

Qwen/Qwen3-VL-4B-Thinking:
  config:
    {architectures: [Qwen3VLForConditionalGeneration], image_token_id: 151655, model_type: qwen3_vl, text_config: {
        attention_bias: false, attention_dropout: 0.0, bos_token_id: 151643, dtype: bfloat16, eos_token_id: 151645,
        head_dim: 128, hidden_act: silu, hidden_size: 2560, initializer_range: 0.02, intermediate_size: 9728,
        max_position_embeddings: 262144, model_type: qwen3_vl_text, num_attention_heads: 32, num_hidden_layers: 36,
        num_key_value_heads: 8, rms_norm_eps: 1.0e-06, rope_scaling: {mrope_interleaved: true, mrope_section: [
            24, 20, 20], rope_type: default}, rope_theta: 5000000, tie_word_embeddings: true, use_cache: true,
        vocab_size: 151936}, tie_word_embeddings: true, transformers_version: 4.57.0.dev0, video_token_id: 151656,
      vision_config: {deepstack_visual_indexes: [5, 11, 17], depth: 24, hidden_act: gelu_pytorch_tanh,
        hidden_size: 1024, in_channels: 3, initializer_range: 0.02, intermediate_size: 4096, model_type: qwen3_vl,
        num_heads: 16, num_position_embeddings: 2304, out_hidden_size: 2560, patch_size: 16, spatial_merge_size: 2,
        temporal_patch_size: 2}, vision_end_token_id: 151653, vision_start_token_id: 151652}
  generation_config:
    {bos_token_id: 151643, pad_token_id: 151643, do_sample: true, eos_token_id: [151645, 151643], top_k: 20,
      top_p: 0.95, repetition_penalty: 1.0, temperature: 1.0, transformers_version: 4.56.0}
  preprocessor_config:
    {size: {longest_edge: 16777216, shortest_edge: 65536}, patch_size: 16, temporal_patch_size: 2, merge_size: 2,
      image_mean: [0.5, 0.5, 0.5], image_std: [0.5, 0.5, 0.5], processor_class: Qwen3VLProcessor, image_processor_type: Qwen2VLImageProcessorFast}
  tokenizer_config:
    {add_bos_token: false, add_prefix_space: false, added_tokens_decoder: {'151643': {content: <|endoftext|>,
          special: true}, '151644': {content: <|im_start|>, special: true}, '151645': {content: <|im_end|>,
          special: true}, '151646': {content: <|object_ref_start|>, special: true}, '151647': {content: <|object_ref_end|>,
          special: true}, '151648': {content: <|box_start|>, special: true}, '151649': {content: <|box_end|>,
          special: true}, '151652': {content: <|vision_start|>, special: true}, '151653': {content: <|vision_end|>,
          special: true}, '151654': {content: <|vision_pad|>, special: true}, '151655': {content: <|image_pad|>,
          special: true}, '151656': {content: <|video_pad|>, special: true}, '151667': {content: <think>,
          special: false}, '151668': {content: </think>, special: false}}, bos_token: null, clean_up_tokenization_spaces: false,
      eos_token: <|im_end|>, errors: replace, model_max_length: 262144, pad_token: <|endoftext|>, split_special_tokens: false,
      tokenizer_class: Qwen2Tokenizer, unk_token: null}
  video_preprocessor_config:
    {size: {longest_edge: 25165824, shortest_edge: 4096}, patch_size: 16, temporal_patch_size: 2, merge_size: 2,
      image_mean: [0.5, 0.5, 0.5], image_std: [0.5, 0.5, 0.5], processor_class: Qwen3VLProcessor, video_processor_type: Qwen3VLVideoProcessor}

OpenGVLab/InternVL3-1B-hf:
  config:
    {architectures: [InternVLForConditionalGeneration], downsample_ratio: 0.5, image_seq_length: 256,
      image_token_id: 151667, model_type: internvl, projector_hidden_act: gelu, text_config: {architectures: [
          Qwen2ForCausalLM], attention_dropout: 0.0, bos_token_id: 151643, eos_token_id: 151645, hidden_act: silu,
        hidden_size: 896, initializer_range: 0.02, intermediate_size: 4864, max_position_embeddings: 32768,
        max_window_layers: 70, model_type: qwen2, num_attention_heads: 14, num_hidden_layers: 24, num_key_value_heads: 2,
        rms_norm_eps: 1.0e-06, rope_scaling: {factor: 2.0, rope_type: dynamic, type: dynamic}, rope_theta: 1000000.0,
        sliding_window: null, torch_dtype: bfloat16, use_cache: true, use_sliding_window: false, vocab_size: 151674},
      torch_dtype: bfloat16, transformers_version: 4.52.0.dev0, vision_config: {architectures: [InternVisionModel],
        attention_bias: true, attention_dropout: 0.0, dropout: 0.0, hidden_act: gelu, hidden_dropout_prob: 0.0,
        hidden_size: 1024, image_size: [448, 448], initializer_factor: 0.1, initializer_range: 1.0e-10,
        intermediate_size: 4096, layer_norm_eps: 1.0e-06, layer_scale_init_value: 0.1, model_type: internvl_vision,
        norm_type: layer_norm, num_attention_heads: 16, num_channels: 3, num_hidden_layers: 24, patch_size: [
          14, 14], projection_dropout: 0.0, torch_dtype: bfloat16, use_absolute_position_embeddings: true,
        use_mask_token: false, use_mean_pooling: true, use_qk_norm: false}, vision_feature_layer: -1,
      vision_feature_select_strategy: default}
  generation_config:
    {_from_model_config: true, bos_token_id: 151643, eos_token_id: 151645, transformers_version: 4.52.0.dev0}
  preprocessor_config:
    {crop_size: null, crop_to_patches: false, data_format: channels_first, default_to_square: true, device: null,
      do_center_crop: null, do_convert_rgb: true, do_normalize: true, do_rescale: true, do_resize: true,
      image_mean: [0.485, 0.456, 0.406], image_processor_type: GotOcr2ImageProcessorFast, image_std: [
        0.229, 0.224, 0.225], input_data_format: null, max_patches: 12, min_patches: 1, processor_class: InternVLProcessor,
      resample: 3, rescale_factor: 0.00392156862745098, return_tensors: null, size: {height: 448, width: 448}}
  tokenizer_config:
    {add_bos_token: false, add_prefix_space: false, added_tokens_decoder: {'151643': {content: <|endoftext|>,
          special: true}, '151644': {content: <|im_start|>, special: true}, '151645': {content: <|im_end|>,
          special: true}, '151646': {content: <|object_ref_start|>, special: true}, '151647': {content: <|object_ref_end|>,
          special: true}, '151648': {content: <|box_start|>, special: true}, '151649': {content: <|box_end|>,
          special: true}, '151652': {content: <|vision_start|>, special: true}, '151653': {content: <|vision_end|>,
          special: true}, '151654': {content: <|vision_pad|>, special: true}, '151655': {content: <|image_pad|>,
          special: true}, '151656': {content: <|video_pad|>, special: true}, '151665': {content: <img>,
          special: true}, '151666': {content: </img>, special: true}, '151667': {content: <IMG_CONTEXT>,
          special: true}, '151670': {content: <ref>, special: true}, '151671': {content: </ref>, special: true},
        '151672': {content: <box>, special: true}, '151673': {content: </box>, special: true}, '151674': {
          content: <video>, special: true}}, bos_token: null, clean_up_tokenization_spaces: false, context_image_token: <IMG_CONTEXT>,
      end_image_token: </img>, eos_token: <|im_end|>, errors: replace, extra_special_tokens: {context_image_token: <IMG_CONTEXT>,
        end_image_token: </img>, start_image_token: <img>, video_token: <video>}, model_max_length: 8192,
      pad_token: <|endoftext|>, return_token_type_ids: false, split_special_tokens: false, start_image_token: <img>,
      tokenizer_class: Qwen2Tokenizer, unk_token: null, video_token: <video>}

google/paligemma-3b-pt-224:
  config:
    {architectures: [PaliGemmaForConditionalGeneration], bos_token_id: 2, eos_token_id: 1, hidden_size: 2048,
      ignore_index: -100, image_token_index: 257152, model_type: paligemma, pad_token_id: 0, projection_dim: 2048,
      text_config: {hidden_size: 2048, intermediate_size: 16384, model_type: gemma, num_attention_heads: 8,
        num_hidden_layers: 18, num_image_tokens: 256, num_key_value_heads: 1, torch_dtype: float32, vocab_size: 257216},
      torch_dtype: float32, transformers_version: 4.41.0.dev0, vision_config: {hidden_size: 1152, intermediate_size: 4304,
        model_type: siglip_vision_model, num_attention_heads: 16, num_hidden_layers: 27, num_image_tokens: 256,
        patch_size: 14, projection_dim: 2048, projector_hidden_act: gelu_fast, vision_use_head: false},
      vocab_size: 257216}

google/owlv2-base-patch16-ensemble:
  config:
    {architectures: [Owlv2ForObjectDetection], initializer_factor: 1.0, logit_scale_init_value: 2.6592,
      model_type: owlv2, projection_dim: 512, text_config: {model_type: owlv2_text_model}, torch_dtype: float32,
      transformers_version: 4.35.0.dev0, vision_config: {image_size: 960, model_type: owlv2_vision_model,
        patch_size: 16}}
  preprocessor_config:
    {do_normalize: true, do_pad: true, do_rescale: true, do_resize: true, image_mean: [0.48145466, 0.4578275,
        0.40821073], image_processor_type: Owlv2ImageProcessor, image_std: [0.26862954, 0.26130258, 0.27577711],
      processor_class: Owlv2Processor, resample: 2, rescale_factor: 0.00392156862745098, size: {height: 960,
        width: 960}}
  tokenizer_config:
    {add_prefix_space: false, added_tokens_decoder: {'0': {content: '!', special: true}, '49406': {content: <|startoftext|>,
          special: false}, '49407': {content: <|endoftext|>, special: false}}, bos_token: <|startoftext|>,
      clean_up_tokenization_spaces: true, do_lower_case: true, eos_token: <|endoftext|>, errors: replace,
      model_max_length: 16, pad_token: '!', processor_class: Owlv2Processor, tokenizer_class: CLIPTokenizer,
      unk_token: <|endoftext|>}
