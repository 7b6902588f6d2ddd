// Finds a target: in its file, in the sources that the file's map names, and in the files that were built from it.
"use strict";

const { relative } = require("node:path");
const { mapOf, pathPart } = require("../../hooks/node/maps.cjs");
const { Built } = require("./built.cjs");
const { definitions, matching } = require("./names.cjs");
const { checkAim, conditionInputs, place } = require("./place.cjs");
const { Refusal, Source } = require("./source.cjs");

const EVALUATED = /(?<=\beval\((?:__webpack_require__\.ts\()?)"[^\n]*"(?=\)\)?;?$)/gm;

const candidates = (original) => definitions(original).map((definition) => ({ ...definition, original }));

/** The functions of those sources of a built file that could hold the name. */
function candidatesBehind(built, wanted) {
  const words = wanted.replace(/@\d+$/, "").match(/[\w$]+/g) ?? [];
  return built.sources.flatMap((source) => {
    const text = built.textOf(source);
    if (text === null || !words.some((word) => text.includes(word))) return [];
    try {
      return candidates(new Source(source.path, text)).map((each) => ({ ...each, mapped: source }));
    } catch (error) {
      if (error instanceof Refusal) return []; // a stylesheet, a template
      throw error;
    }
  });
}

/** The places in `built` of a function of one of its sources; none if it was left out. */
function placesInBuilt(request, built, { original, node: written, mapped }) {
  const { nodes, spell } = built.follow(mapped, written) ?? {};
  if (nodes?.length === 0) throw new Refusal(`the build has inlined it into its callers. ${request.unminify}`);
  return nodes?.map((node) => place(request, { original, written, source: built.source, node, spell })) ?? [];
}

/** The app may run a build of the target's file. One that cannot be patched matters only if it is loaded. */
function placesInBuild(request, build, original, name) {
  const built = Built.from(build, request);
  try {
    return (built?.copiesOf(original) ?? []).flatMap((mapped) => {
      const [match] = matching(candidates(new Source(original.path, built.textOf(mapped))), name);
      return match ? placesInBuilt(request, built, { ...match, mapped }) : [];
    });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const shown = build.path.startsWith("/") ? relative(request.checkout, build.path) : pathPart(build.path);
    const problem = `${shown} ran, and ${name} cannot take a fault there: ${error.message}`;
    return [{ ...Source.factsOf(build.path, build.text), problem }];
  }
}

function find(request) {
  const source = Source.read(request.file);
  const built = Built.from({ path: request.file, map: request.map }, request);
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
  const isLost = match.mapped && !built.follow(match.mapped, match.node)?.nodes.length;
  const namesakes = isLost && !minified ? matching(own, match.name) : [];
  const { mapped, name, node } = namesakes.length === 1 ? namesakes[0] : match;
  const places = mapped
    ? placesInBuilt(request, built, match)
    : [
        place(request, { original: source, written: node }),
        ...request.builds.flatMap((build) => placesInBuild(request, build, source, name)),
      ];
  if (!places.length) {
    throw new Refusal("the build has left it out, since nothing calls it. Aim at a function that is used.");
  }
  return { places, name, ...conditionInputs(request.when, node) };
}

/** A text with no map is the target's file if its address says so, and then shows the function under its name. */
function placesByName(request, { path, text }, original) {
  const address = path.startsWith("/") ? path : `/${pathPart(path).replace(/^(?:\.\.?\/|\/)+/, "")}`;
  if (!request.file.endsWith(address) && !address.endsWith(`/${relative(request.checkout, request.file)}`)) return [];
  const source = new Source(path, text);
  const [[written], namesakes] = [original, source].map((each) => matching(definitions(each), request.name));
  // A bundler's export, `load: () => load`, has the name too.
  const found = namesakes.filter(
    ({ node }) => namesakes.length === 1 || (node.body.expression ?? node.body).type !== "Identifier",
  );
  if (!written || found.length !== 1) return [];
  return [place(request, { original, written: written.node, source, node: found[0].node })];
}

/** The places of targets that `find` has found, in a text that was made later: a list for each of the `requests`. */
function findIn({ text, address, map, requests }) {
  const modules = [...text.matchAll(EVALUATED)].map(({ 0: quoted, index }) => ({ quoted, start: index }));
  return requests.map((request) => {
    const original = Source.read(request.file);
    const name = request.file.slice(request.file.lastIndexOf("/") + 1);
    const evaluated = modules
      .filter(({ quoted }) => quoted.slice(quoted.indexOf("sourceURL=")).includes(name))
      .map(({ quoted, start }) => {
        const inner = JSON.parse(quoted);
        const path = inner.match(/(?<=sourceURL=)\S+/g)?.at(-1) ?? address;
        return { path, text: inner, map: mapOf(inner, path), literal: { start, end: start + quoted.length } };
      });
    return (modules.length ? evaluated : [{ path: address, text, map }]).flatMap((build) => {
      try {
        const mapped = placesInBuild(request, build, original, request.name);
        const places = mapped.some(({ shape }) => shape)
          ? mapped
          : [placesByName(request, build, original), mapped].find((some) => some.length);
        return (places ?? []).map((each) => ({ ...each, typed: false, literal: build.literal }));
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        return [
          { problem: `${pathPart(build.path)} ran, and ${request.name} cannot take a fault there: ${error.message}` },
        ];
      }
    });
  });
}

module.exports = { find, findIn };
