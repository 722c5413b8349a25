"""Sequence-to-sequence translation from English. Each family is told the target language in its own way."""

from collections.abc import Sequence

from vl_harness_builtin.models.hf.adapter import Adapter
from vl_tasks.errors import UsageError, unknown_name
from vl_tasks.types import Generation, Input

_MAX_TOKENS = 256
_ENGLISH = ("en", "en_XX", "eng_Latn")


class Translator(Adapter):
    """The adapter of T5, Marian, M2M100, mBART-50 and NLLB."""

    auto_class = "AutoModelForSeq2SeqLM"
    processor_class = "AutoTokenizer"

    def translate(self, batch: Sequence[Input]) -> list[Generation]:
        """Each text in the language that the settings name."""
        prefix, settings = self._way_to_ask(batch[0].settings["language"])
        texts = [prefix + (item.text or "") for item in batch]
        inputs = self.tokenizer(
            texts, padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt"
        )
        sequences = self.generate_ids(
            self.decoding(settings, _MAX_TOKENS, room=None), **self.on_device(inputs)
        )
        lengths = (sequences[:, 1:] != self.tokenizer.pad_token_id).sum(1).tolist()
        answers = self.tokenizer.batch_decode(sequences, skip_special_tokens=True)
        return [
            Generation(answer.strip(), truncated=max(read, written) >= _MAX_TOKENS)
            for answer, read, written in zip(
                answers, inputs.attention_mask.sum(1).tolist(), lengths, strict=True
            )
        ]

    def _way_to_ask(self, language: str) -> tuple[str, dict[str, object]]:
        """A prefix for the text, and decoding settings. A language that the model does not name is refused."""
        tokenizer, vocabulary = self.tokenizer, self.tokenizer.get_vocab()
        tasks = getattr(self.network.config, "task_specific_params", None) or {}
        known = {
            name.removeprefix("translation_en_to_"): each for name, each in tasks.items() if "_en_to_" in name
        }
        if language in known:  # T5, which keeps its beams here too; without them it falls into loops
            settings = {name: value for name, value in known[language].items() if name != "max_length"}
            return settings.pop("prefix"), settings
        if f">>{language}<<" in vocabulary:  # Marian, into several languages
            return f">>{language}<< ", {}
        if getattr(tokenizer, "target_lang", None) == language:  # Marian, into one
            return "", {}
        if hasattr(tokenizer, "src_lang"):  # M2M100, mBART-50 and NLLB
            specials = {token.strip("_"): vocabulary[token] for token in tokenizer.all_special_tokens}
            known = dict(getattr(tokenizer, "lang_code_to_id", None) or specials)
            codes = [code for code in known if language in (code, code.split("_")[0])]
            if len(codes) == 1 and (english := [code for code in _ENGLISH if code in known]):
                tokenizer.src_lang = english[0]
                return "", {"forced_bos_token_id": known[codes[0]]}
        raise UsageError(f"--languages: for this model, {unknown_name('language', language, known)}")
