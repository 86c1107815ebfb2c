"""Tiny random models of the popular families, with their real processors and architectures.

Their tokenizers are one byte a token, and their chat templates are written here in each family's
markup, since the real ones cannot be fetched everywhere that the tests run.
"""

TEXT = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 16,
    "initializer_range": 0.3,
}
VISION = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
QWEN_VISION = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "depth": 1,
    "num_heads": 2,
    "out_hidden_size": 32,
}
MROPE = {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 3, 3]}}
QWEN_PHOTO = "<|vision_start|><|image_pad|><|vision_end|>"
QWEN_TOKENS = {
    "image_token": "<|image_pad|>",
    "video_token": "<|video_pad|>",
    "vision_start_token": "<|vision_start|>",
    "vision_end_token": "<|vision_end|>",
}
THINKS_UNLESS_TOLD = "{% if enable_thinking is false %}<think></think>{% else %}<think>{% endif %}"


def _template(photo, opening=""):
    return (
        "{% for message in messages %}<start>{{ message.role }}\n"
        "{% for part in message.content %}"
        "{% if part.type == 'image' %}" + photo + "{% else %}{{ part.text }}{% endif %}"
        "{% endfor %}<end>{% endfor %}"
        "{% if add_generation_prompt %}<start>assistant\n" + opening + "{% endif %}"
    )


def _tokenizer(named):
    import tokenizers
    import transformers

    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    core = tokenizers.Tokenizer(tokenizers.models.BPE({c: n for n, c in enumerate(letters)}, []))
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = tokenizers.decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core,
        bos_token="<start>",
        eos_token="<end>",
        pad_token="<pad>",
        extra_special_tokens=named,
    )


def _ids(tokenizer, **names):
    return {key: tokenizer.convert_tokens_to_ids(token) for key, token in names.items()}


def _qwen(tf, config, processor, video, vision, patch, opening="", text=MROPE):
    tokenizer = _tokenizer(QWEN_TOKENS)
    ids = _ids(tokenizer, **{f"{name}_id": token for name, token in QWEN_TOKENS.items()})
    parts = {
        "image_processor": tf.Qwen2VLImageProcessor(patch_size=patch),
        "video_processor": video(),
        "chat_template": _template(QWEN_PHOTO, opening),
    }
    made = config(text_config=TEXT | text, vision_config=QWEN_VISION | vision, **ids)
    return made, processor(tokenizer=tokenizer, **parts)


def qwen2_5_vl(tf):
    classes = tf.Qwen2_5_VLConfig, tf.Qwen2_5_VLProcessor, tf.Qwen2VLVideoProcessor
    return _qwen(tf, *classes, {"fullatt_block_indexes": [0]}, 14)


def qwen3_vl(tf):
    classes = tf.Qwen3VLConfig, tf.Qwen3VLProcessor, tf.Qwen3VLVideoProcessor
    return _qwen(tf, *classes, {"deepstack_visual_indexes": [0]}, 16)


def qwen3_5(tf):
    """It thinks unless it is told not to."""
    classes = tf.Qwen3_5Config, tf.Qwen3VLProcessor, tf.Qwen3VLVideoProcessor
    rope = MROPE["rope_parameters"] | {"partial_rotary_factor": 1.0}
    text = {"rope_parameters": rope, "layer_types": ["full_attention"]}
    return _qwen(tf, *classes, {}, 16, THINKS_UNLESS_TOLD, text)


def internvl(tf):
    named = {
        "start_image_token": "<img>",
        "end_image_token": "</img>",
        "context_image_token": "<IMG_CONTEXT>",
        "video_token": "<video>",
    }
    tokenizer = _tokenizer(named)
    config = tf.InternVLConfig(
        text_config=TEXT | {"model_type": "qwen2"},
        vision_config=VISION | {"image_size": 56, "patch_size": 14},
        **_ids(tokenizer, image_token_id="<IMG_CONTEXT>"),
    )
    return config, tf.InternVLProcessor(
        image_processor=tf.GotOcr2ImageProcessor(size={"height": 56, "width": 56}),
        tokenizer=tokenizer,
        video_processor=tf.InternVLVideoProcessor(),
        image_seq_length=4,
        chat_template=_template("<IMG_CONTEXT>\n"),
    )


def gemma4(tf):
    names = ["image_token", "boi_token", "eoi_token", "audio_token", "boa_token", "eoa_token"]
    tokenizer = _tokenizer({name: f"<{name}>" for name in names})
    text = TEXT | {"global_head_dim": 16, "hidden_size_per_layer_input": 0}
    config = tf.Gemma4Config(
        text_config=text,
        vision_config=VISION | {"num_key_value_heads": 2, "head_dim": 16},
        **_ids(tokenizer, **{f"{name}_id": f"<{name}>" for name in names[:3]}),
    )
    return config, tf.Gemma4Processor(
        feature_extractor=tf.Gemma4AudioFeatureExtractor(),
        image_processor=tf.Gemma4ImageProcessor(max_soft_tokens=70),
        tokenizer=tokenizer,
        video_processor=tf.Gemma4VideoProcessor(),
        chat_template=_template("<image_token>"),
    )


def llava_onevision(tf):
    tokenizer = _tokenizer({"image_token": "<image>", "video_token": "<video>"})
    grids = {"image_grid_pinpoints": [[28, 28], [28, 56], [56, 56]]}
    config = tf.LlavaOnevisionConfig(
        text_config=TEXT | {"model_type": "qwen2"},
        vision_config=VISION
        | {"model_type": "siglip_vision_model", "image_size": 28, "patch_size": 14},
        **grids,
        **_ids(tokenizer, image_token_index="<image>", video_token_index="<video>"),
    )
    return config, tf.LlavaOnevisionProcessor(
        image_processor=tf.LlavaOnevisionImageProcessor(size={"height": 28, "width": 28}, **grids),
        tokenizer=tokenizer,
        video_processor=tf.LlavaOnevisionVideoProcessor(),
        num_image_tokens=4,
        vision_feature_select_strategy="full",
        chat_template=_template("<image>"),
    )


def glm4v(tf):
    named = {
        "image_token": "<|image|>",
        "video_token": "<|video|>",
        "image_start_token": "<|begin_of_image|>",
        "image_end_token": "<|end_of_image|>",
        "video_start_token": "<|begin_of_video|>",
        "video_end_token": "<|end_of_video|>",
    }
    tokenizer = _tokenizer(named)
    rope = {"rope_parameters": MROPE["rope_parameters"] | {"partial_rotary_factor": 1.0}}
    config = tf.Glm4vConfig(
        text_config=TEXT | rope,
        vision_config=QWEN_VISION,
        **_ids(tokenizer, **{f"{name}_id": token for name, token in named.items()}),
    )
    return config, tf.Glm4vProcessor(
        image_processor=tf.Glm4vImageProcessor(),
        tokenizer=tokenizer,
        video_processor=tf.Glm4vVideoProcessor(),
        chat_template=_template("<|begin_of_image|><|image|><|end_of_image|>"),
    )


def smolvlm2(tf):
    """This one has its real tokenizer and template."""
    name = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
    config = tf.AutoConfig.from_pretrained(name)
    config.text_config.update(TEXT)
    config.vision_config.update(VISION)
    return config, tf.AutoProcessor.from_pretrained(name)


FAMILIES = [qwen2_5_vl, qwen3_vl, qwen3_5, internvl, gemma4, llava_onevision, glm4v, smolvlm2]


def save_family(family, folder, **generation):
    """Write the model into a folder, with these generation settings, and return its --backend."""
    import torch
    import transformers

    config, processor = family(transformers)
    tokenizer = processor.tokenizer
    ends = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
    config.text_config.update(ends | {"vocab_size": len(tokenizer), "bos_token_id": None})
    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_config(config, dtype="float32")
    model.generation_config = transformers.GenerationConfig(**ends, **generation)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return f"hf:{folder}"
