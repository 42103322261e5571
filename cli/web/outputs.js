// What an attempt wrote, as it was recorded: pictures, Markdown and plain text.
//
// Any output can be downloaded, and a text that awaits review can be corrected.

import { action } from "./actions.js";
import { Refusal, download, get, maySteer, post, request } from "./api.js";
import { h } from "./dom.js";
import { confirmUnsavedEdits } from "./drafts.js";
import { count } from "./format.js";
import { textControl } from "./forms.js";
import { firstOf, textBlock } from "./long.js";
import { markdown } from "./markdown.js";
import { fileLink, section, stack } from "./parts.js";

const OUTPUTS_AT_FIRST = 5;
const LARGEST_TEXT_BYTES = 1 << 20;

/**
 * The media type of a picture, by the ending of its name.
 * @type {Map<string, string>}
 */
const PICTURE_TYPES = new Map(
  Object.entries({
    avif: "image/avif",
    gif: "image/gif",
    jpeg: "image/jpeg",
    jpg: "image/jpeg",
    png: "image/png",
    svg: "image/svg+xml",
    webp: "image/webp",
  }),
);

/**
 * What there is to show of a file. With `excuse` there is nothing.
 * @typedef {{picture?: string, text?: string, pieces?: MarkdownPiece[], excuse?: string}} Preview
 */

/**
 * Those of the page on show, by hash and path. A recorded version never changes.
 * @type {Map<string, Preview>}
 */
let previews = new Map();

/**
 * A button that saves a recorded version of a file.
 * @param {FileRecord} file
 * @returns {Element}
 */
export function downloadButton({ path, hash }) {
  const click = action(() =>
    download(`contents/${hash}`, path.split("/").at(-1) ?? path),
  );
  return h(
    "button.quiet",
    { click, "aria-label": `Download ${path}` },
    "Download",
  );
}

/**
 * Loads the section with an attempt's outputs.
 * @param {Card} card
 * @param {Attempt | undefined} attempt
 * @returns {Promise<Child>}
 */
export async function loadOutputs(card, attempt) {
  if (!attempt?.outputs.length) {
    return null;
  }
  const isUnderReview =
    card.reason?.code === "review" && attempt.attempt === card.attempts;
  const mayCorrect = maySteer() && isUnderReview && !card.isolation;
  const [files, rest] = firstOf(attempt.outputs, {
    limit: OUTPUTS_AT_FIRST,
    noun: "output",
  });

  const earlier = previews;
  previews = new Map();
  const panels = [];
  for (const file of files) {
    const key = `${file.hash} ${file.path}`;
    const preview = earlier.get(key) ?? (await loadPreview(file));
    earlier.delete(key);
    previews.set(key, preview);
    const form =
      mayCorrect &&
      preview.text != null &&
      correctionForm(card, file, preview.text);
    panels.push(
      h(
        "article.panel.version",
        { "data-key": key },
        heading(file),
        content(file, preview),
        form,
      ),
    );
  }
  for (const unused of earlier.values()) {
    URL.revokeObjectURL(unused.picture ?? "");
  }
  return section("What it wrote", stack(panels, rest));
}

/**
 * @param {FileRecord} file
 * @returns {Promise<Preview>}
 */
async function loadPreview({ path, hash, bytes = 0 }) {
  const ending = path.split(".").at(-1)?.toLowerCase() ?? "";
  const type = PICTURE_TYPES.get(ending);
  if (!type && bytes > LARGEST_TEXT_BYTES) {
    return {
      excuse: "It is too large to show here. Download it to see it all.",
    };
  }
  try {
    const data = await (await request("GET", `contents/${hash}`)).arrayBuffer();
    if (type) {
      return { picture: URL.createObjectURL(new Blob([data], { type })) };
    }
    const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(data);
    if (text.includes("\0") || text.includes("\uFFFD")) {
      return { excuse: "It is not text in UTF-8. Download it to see it." };
    }
    const isMarkdown = ["md", "markdown"].includes(ending);
    return {
      text,
      pieces: isMarkdown ? await get(`contents/${hash}/markdown`) : undefined,
    };
  } catch (error) {
    if (error instanceof Refusal && error.isAboutTheRequest) {
      return { excuse: error.message };
    }
    throw error;
  }
}

/** @param {FileRecord} file */
function heading(file) {
  const size = count(file.bytes ?? 0, "byte");
  return h(
    "p.heading",
    {},
    fileLink(file.path),
    h("small", {}, size, " ", downloadButton(file)),
  );
}

/**
 * @param {FileRecord} file
 * @param {Preview} preview
 */
function content({ path }, { picture, text, pieces, excuse }) {
  if (picture) {
    return h("img.picture", { src: picture, alt: path });
  }
  if (pieces) {
    return markdown(pieces);
  }
  return text == null ? h("p.hint", {}, excuse) : textBlock(text, path);
}

/**
 * @param {Card} card
 * @param {FileRecord} file
 * @param {string} original
 */
function correctionForm(card, { path }, original) {
  const submit = action(async (values) => {
    if (!confirmUnsavedEdits(card, path)) {
      throw new Refusal(400, { message: "Nothing was saved" });
    }
    // A browser ends every line with a line feed alone.
    const text = original.includes("\r\n")
      ? values.text.replaceAll("\n", "\r\n")
      : values.text;
    await post(`cards/${card.id}/corrections`, {
      attempt: card.attempts,
      path,
      text,
    });
    return `Approved #${card.id} with your edit`;
  });
  const form = h(
    "form.stack",
    { submit, "data-draft": `correct ${card.uuid} ${card.attempts} ${path}` },
    textControl("text", original, {
      rows: 14,
      class: "code",
      "aria-label": `Your version of ${path}`,
    }),
    h("div", {}, h("button.primary", {}, "Save and approve")),
  );
  return h(
    "details.padded",
    {},
    h("summary", {}, "Edit before approving"),
    form,
  );
}
