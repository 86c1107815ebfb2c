"""Models of the hub, made cheap to run.

A miniature has the real architecture and processor, with a few random weights. It is for tests that
check the form of replies or compare them with each other, which nonsense serves as well as sense
does. A coarse copy has the real weights and is shown smaller photos. It is for tests in which the
model must understand what it sees.
"""

import json
from pathlib import Path

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
SIGLIP = "google/siglip-base-patch16-224"


def _abridged(tokenizer, size):
    """The tokenizer with only its special tokens and its commonest ones, which loads far faster."""
    whole = json.loads(tokenizer.backend_tokenizer.to_str())["model"]
    vocab = {token: number for token, number in whole["vocab"].items() if number < size}
    merges = [tuple(pair) for pair in whole["merges"] if "".join(pair) in vocab]
    abridged = type(tokenizer)(vocab, merges, **tokenizer.special_tokens_map)
    abridged.add_tokens(list(tokenizer.added_tokens_decoder.values()))
    return abridged


def save_miniature(folder):
    import torch
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(SMOLVLM)
    processor.image_processor.size = {"longest_edge": 512}
    processor.tokenizer = tokenizer = _abridged(processor.tokenizer, 8000)
    config = transformers.AutoConfig.from_pretrained(SMOLVLM)
    config.image_token_id = tokenizer.convert_tokens_to_ids("<image>")
    config.vocab_size = config.text_config.vocab_size = len(tokenizer)
    for part in (config.text_config, config.vision_config):
        # Large weights make a reply turn on every token of the input, padding included.
        part.update({"hidden_size": 32, "intermediate_size": 64, "initializer_range": 0.3})
        part.update({"num_hidden_layers": 2, "num_attention_heads": 2})
    config.text_config.update({"num_key_value_heads": 1, "head_dim": 16})
    torch.manual_seed(0)
    model = transformers.AutoModelForImageTextToText.from_config(config, dtype="float32")
    model.generation_config = transformers.GenerationConfig.from_pretrained(
        SMOLVLM, eos_token_id=tokenizer.convert_tokens_to_ids("<end_of_utterance>")
    )
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def save_miniature_encoder(folder):
    import torch
    import transformers

    config = transformers.AutoConfig.from_pretrained(SIGLIP)
    for part in (config.text_config, config.vision_config):
        part.update({"hidden_size": 32, "intermediate_size": 64})
        part.update({"num_hidden_layers": 2, "num_attention_heads": 2})
    config.text_config.projection_size = 32
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    transformers.AutoProcessor.from_pretrained(SIGLIP).save_pretrained(folder)
    return folder


def link_model(name, folder, **changes):
    """Link a hub model's files into a folder. Each keyword changes the JSON file of that name."""
    from huggingface_hub import snapshot_download

    for file in Path(snapshot_download(name, allow_patterns=["*.json", "*.safetensors"])).iterdir():
        if file.stem in changes:
            settings = json.loads(file.read_text()) | changes[file.stem]
            (folder / file.name).write_text(json.dumps(settings))
        else:
            (folder / file.name).symlink_to(file)
    return folder


def link_coarse_smolvlm(folder):
    """SmolVLM, shown one tile that is smaller than its usual 512 pixels.

    A token covers 64 by 64 pixels. Below 256 pixels, the model gives every photo the same name.
    """
    pixels = 256
    size = {"longest_edge": pixels}
    return link_model(
        SMOLVLM,
        folder,
        preprocessor_config={"do_image_splitting": False, "size": size, "max_image_size": size},
        processor_config={"image_seq_len": (pixels // 64) ** 2},
    )
