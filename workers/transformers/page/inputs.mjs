// An input for every task of transformers.js. All are made here, the same each time.

/**
 * @typedef {object} Kit
 * @property {<T>(make: () => T) => T[]} many As many as the batch has.
 * @property {() => unknown} photo
 * @property {() => unknown} form
 * @property {() => Float32Array} sound
 * @property {any} pipe
 * @property {object} generation Options for a task that generates tokens.
 */

const SENTENCE =
  "The ferry from Bergen was late again, but Marta liked the quiet hour on the pier.";
const PASSAGE =
  "The town's only lighthouse was built in 1872, after two winters of wrecks on the northern reef. " +
  "Its lamp burned oil until 1931, when a cable was laid from the mainland. The last keeper, a woman " +
  "named Ingrid, left in 1974. Since then the tower has been a weather station, and in summer the " +
  "school takes its pupils up the ninety steps to count the ships that pass.";
const QUESTION = "When was the lighthouse built?";
const THINGS = ["a boat", "a house", "the sun"];

const WIDTH = 640;
const HEIGHT = 480;
const SOUND_SECONDS = 5;

/**
 * A sun and a house between sky and grass.
 * @param {number} x
 * @param {number} y
 */
function landscape(x, y) {
  if (Math.hypot(x - 500, y - 100) < 50) {
    return [250, 220, 60];
  }
  if (Math.abs(x - 220) < 90 && y < 380 && y > 160 + Math.abs(x - 220)) {
    return y < 250 ? [150, 50, 40] : [235, 225, 205];
  }
  return y < 320 ? [110 + y / 4, 160 + y / 5, 235] : [60, 150 - ((x * 7 + y * 13) % 30), 60];
}

/**
 * Rows of dark marks on white, like words.
 * @param {number} x
 * @param {number} y
 */
function page(x, y) {
  const inked =
    x > 40 &&
    x < 600 &&
    y % 32 > 18 &&
    (x + 17 * Math.floor(y / 32)) % 70 < 56 &&
    (x * 3 + y) % 7 < 4;
  return inked ? [20, 20, 20] : [250, 250, 250];
}

/**
 * @param {any} library
 * @param {(x: number, y: number) => number[]} colourAt
 */
function draw(library, colourAt) {
  const pixels = new Uint8ClampedArray(WIDTH * HEIGHT * 3);
  for (let at = 0; at < WIDTH * HEIGHT; at++) {
    pixels.set(colourAt(at % WIDTH, Math.floor(at / WIDTH)), at * 3);
  }
  return new library.RawImage(pixels, WIDTH, HEIGHT, 3);
}

/**
 * A gliding voice-like tone, in four syllables a second.
 * @param {number} rate
 */
function hum(rate) {
  return Float32Array.from({ length: SOUND_SECONDS * rate }, (_, index) => {
    const seconds = index / rate;
    const phase = 2 * Math.PI * (140 * seconds + 4 * Math.sin(3 * seconds));
    const tone = Math.sin(phase) + Math.sin(3 * phase) / 2 + Math.sin(7 * phase) / 4;
    return 0.2 * tone * Math.sin(4 * Math.PI * seconds) ** 2;
  });
}

/** @param {any} pipe */
function voice({ model: { config }, processor }) {
  const size = config.speaker_embedding_dim ?? 101 * config.style_dim;
  return processor || config.style_dim
    ? { speaker_embeddings: new Float32Array(size).fill(size ** -0.5) }
    : {};
}

/** @type {(kit: Kit) => unknown[]} */
const sentences = ({ many }) => [many(() => SENTENCE)];
/** @type {(kit: Kit) => unknown[]} */
const photos = ({ many, photo }) => [many(photo)];

/** @type {Record<string, (kit: Kit) => unknown[]>} */
const TASKS = {
  "feature-extraction": (kit) => [...sentences(kit), { pooling: "mean", normalize: true }],
  "text-classification": sentences,
  "token-classification": sentences,
  "zero-shot-classification": (kit) => [...sentences(kit), ["travel", "cooking", "finance"]],
  "fill-mask": ({ many, pipe }) => [
    many(() => SENTENCE.replace("quiet", pipe.tokenizer.mask_token)),
  ],
  "question-answering": ({ many }) => [many(() => QUESTION), many(() => PASSAGE)],
  "text-generation": (kit) => [...sentences(kit), kit.generation],
  "text2text-generation": ({ many, generation }) => [
    many(() => `${PASSAGE} ${QUESTION}`),
    generation,
  ],
  summarization: ({ many, generation }) => [many(() => PASSAGE), generation],
  translation: (kit) => {
    const [src_lang, tgt_lang] = kit.pipe.tokenizer.language_codes ?? [];
    return [...sentences(kit), { src_lang, tgt_lang, ...kit.generation }];
  },
  "text-to-audio": (kit) => [...sentences(kit), voice(kit.pipe)],
  "audio-classification": ({ many, sound }) => [many(sound)],
  "zero-shot-audio-classification": ({ many, sound }) => [
    many(sound),
    ["a voice", "an engine", "rain"],
  ],
  "automatic-speech-recognition": ({ many, sound, generation }) => [many(sound), generation],
  "image-feature-extraction": photos,
  "image-classification": photos,
  "image-segmentation": photos,
  "background-removal": photos,
  "object-detection": photos,
  "depth-estimation": photos,
  "image-to-image": photos,
  "image-to-text": (kit) => [...photos(kit), kit.generation],
  "zero-shot-image-classification": (kit) => [...photos(kit), THINGS],
  "zero-shot-object-detection": (kit) => [...photos(kit), THINGS],
  "document-question-answering": ({ many, form, generation }) => [
    many(form),
    "What is the total?",
    generation,
  ],
};

/** @type {Record<string, string>} */
const ALIASES = {
  "sentiment-analysis": "text-classification",
  ner: "token-classification",
  asr: "automatic-speech-recognition",
  "text-to-speech": "text-to-audio",
  embeddings: "feature-extraction",
};

export const TASK_NAMES = Object.keys(TASKS);

/**
 * Without an ending such as that of translation_en_to_de.
 * @param {string} task
 */
const plainName = (task) => ALIASES[task] ?? task.split("_")[0];

/** @param {string | null} task */
export const isTask = (task) => TASK_NAMES.includes(plainName(task ?? ""));

/**
 * @param {any} library
 * @param {any} pipe
 * @param {{task: string, batch: number}} job
 * @param {object} generation
 */
export function argumentsFor(library, pipe, { task, batch }, generation) {
  return TASKS[plainName(task)]({
    many: (make) => Array.from({ length: batch }, make),
    photo: () => draw(library, landscape),
    form: () => draw(library, page),
    sound: () => hum(pipe.processor.feature_extractor.config.sampling_rate),
    pipe,
    generation,
  });
}
