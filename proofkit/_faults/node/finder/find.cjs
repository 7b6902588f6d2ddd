// Finds a target: in its file, in the sources that the file's map names, and in the files that were built from it.
"use strict";

const { relative } = require("node:path");
const { Built } = require("./built.cjs");
const { definitions, matching } = require("./names.cjs");
const { checkAim, place } = require("./place.cjs");
const { Refusal, Source } = require("./source.cjs");

const INLINED = "the build has inlined it into its callers. Build without minifying, or aim at a caller.";

const candidates = (original) => definitions(original).map((definition) => ({ ...definition, original }));

/** The functions of those sources of a built file that could hold the name. */
function candidatesBehind(built, wanted) {
  const words = wanted.replace(/@\d+$/, "").match(/[\w$]+/g) ?? [];
  return built.sources.flatMap((source) => {
    const text = built.textOf(source);
    if (text === null || !words.some((word) => text.includes(word))) return [];
    try {
      return candidates(new Source(source.path, text)).map((each) => ({ ...each, mapped: source.name }));
    } catch (error) {
      if (error instanceof Refusal) return []; // a stylesheet, a template
      throw error;
    }
  });
}

/** The place in `built` of a function of one of its sources; null if it was left out. */
function placeInBuilt(request, built, { original, node: written, mapped }) {
  const followed = built.follow(mapped, written);
  if (followed && !followed.node) throw new Refusal(INLINED);
  return followed && place(request, { original, written, source: built.source, ...followed });
}

/** The app may run a build of the target's file. One that cannot be patched matters only if it is loaded. */
function placesInBuilds(request, name) {
  return request.builds.flatMap(({ path, map }) => {
    const built = Built.from(path, map);
    const source = built?.sources.find((each) => each.path === request.file);
    if (!source) return [];
    try {
      const [match] = matching(candidates(new Source(source.path, built.textOf(source))), name);
      if (!match)
        throw new Refusal("it was built from a version of the source that lacks the function. Build it again.");
      return placeInBuilt(request, built, { ...match, mapped: source.name }) ?? [];
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const problem = `${relative(request.checkout, path)} ran, and ${name} cannot take a fault there: ${error.message}`;
      return { path, problem };
    }
  });
}

function find(request) {
  const source = Source.read(request.file);
  const built = Built.from(request.file, request.map);
  const behind = built ? candidatesBehind(built, request.name) : [];
  const { minified } = source;
  // A minifier keeps properties' names and labels, but the short names that it gives mean nothing.
  const own = candidates(source).filter(({ name }) => !minified || /[\w$]{3}[^.]*$/.test(name));
  const matches = [behind, own].map((all) => matching(all, request.name)).find((some) => some.length) ?? [];

  if (matches.length === 0) {
    return { absent: { names: [...behind, ...own].map(({ name }) => name), needs_map: minified && !built } };
  }
  if (matches.length > 1) {
    return {
      ambiguous: matches.map(({ original, name, node }) => ({ file: original.path, name, line: node.loc.start.line })),
    };
  }
  const [match] = matches;
  checkAim(match.node, request);
  // A map that knows only lines cannot lead to a function, but a readable build shows it under its own name.
  const isLost = match.mapped && !built.follow(match.mapped, match.node)?.node;
  const namesakes = isLost && !minified ? matching(own, match.name) : [];
  const { mapped, name, node } = namesakes.length === 1 ? namesakes[0] : match;
  if (!mapped)
    return { places: [place(request, { original: source, written: node }), ...placesInBuilds(request, name)] };
  const here = placeInBuilt(request, built, match);
  if (!here) throw new Refusal("the build has left it out, since nothing calls it. Aim at a function that is used.");
  return { places: [here] };
}

module.exports = { find };
