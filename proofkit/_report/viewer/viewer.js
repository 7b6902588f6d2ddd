"use strict";

const SPEEDS = [1, 2, 4, 0.5];
const DRIFT = 0.1; // seconds by which a recording may differ from the clock before it is moved
const REACH = 12; // pixels from a mark within which a click chooses it
const MARGIN = 4; // pixels kept free round what has the focus
const H264 = 'video/mp4; codecs="avc1.42E01E"';

/** Plays the recordings of one figure as one. The longest is the clock, and a shorter one waits on its last frame. */
class Player {
  constructor(figure) {
    this.figure = figure;
    this.seconds = Number(figure.dataset.seconds);
    this.videos = [...figure.querySelectorAll("video")];
    this.scrubber = figure.querySelector(".axis input");
    this.button = figure.querySelector(".play");
    this.logs = [...figure.querySelectorAll(".log ol")].map((list) => new Log(list));
    this.time = 0;
    this.playing = false;

    figure.querySelector(".timeline").hidden = false;
    this.videos.forEach((video) => this.adopt(video));
    this.button.addEventListener("click", () => this.toggle());
    figure.querySelector(".speed").addEventListener("click", ({ target }) => this.changeSpeed(target));
    figure.addEventListener("click", (event) => this.clicked(event));
    figure.addEventListener("focusin", ({ target }) => target.matches(":focus-visible") && this.uncover(target));
    this.scrubber.addEventListener("input", () => this.seek(this.scrubber.valueAsNumber));
    this.scrubber.addEventListener("keydown", (event) => {
      if (event.key !== " ") return;
      event.preventDefault();
      this.toggle();
    });
    this.show();
  }

  adopt(video) {
    const view = video.closest(".view");
    const fullScreen = view.previousElementSibling.querySelector(".full-screen");
    const failed = () => {
      view.querySelector(video.canPlayType(H264) ? ".missing" : ".unplayable").hidden = false;
      fullScreen.hidden = true;
      this.videos = this.videos.filter((other) => other !== video);
    };
    video.controls = false;
    fullScreen.hidden = false;
    fullScreen.addEventListener("click", () => this.enlarge(video));
    for (const change of ["fullscreenchange", "webkitendfullscreen"]) {
      video.addEventListener(change, () => {
        if (!document.fullscreenElement) this.takeBack(video);
        (document.fullscreenElement ? video : fullScreen).focus({ preventScroll: true });
      });
    }
    video.addEventListener("click", () => video.controls || this.toggle());
    video.addEventListener("timeupdate", () => this.follow());
    // A busy Chromium can skip the frame that a paused video was moved to, and keep the old one. Asking brings it up.
    video.addEventListener("seeked", () => video.requestVideoFrameCallback?.(() => {}));
    video.addEventListener("loadedmetadata", () => this.loaded(video));
    video.addEventListener("error", failed);
    if (video.error) failed();
    else if (video.readyState) this.loaded(video);
  }

  /** A server that ignores Range requests gives a video that cannot seek. A copy in memory can. */
  async loaded(video) {
    this.align(0);
    const { seekable } = video;
    if (!video.src.startsWith("http") || (seekable.length && seekable.end(0) >= video.duration)) return;
    const answer = await fetch(video.src).catch(() => null);
    if (!answer?.ok) return;
    video.defaultPlaybackRate = video.playbackRate;
    video.src = URL.createObjectURL(await answer.blob());
  }

  /** In full screen, a video has its own controls. */
  enlarge(video) {
    if (this.playing) this.toggle();
    video.controls = true;
    if (video.requestFullscreen) video.requestFullscreen().catch(() => this.takeBack(video));
    else video.webkitEnterFullscreen();
  }

  takeBack(video) {
    video.controls = false;
    this.seek(video.currentTime);
  }

  /** The videos stay on screen, and a browser takes what is under them to be in view. */
  uncover(control) {
    if (!control.closest(".timeline, .logs")) return;
    const list = control.closest("ol");
    list?.scrollBy(0, excess(control, list.getBoundingClientRect()));
    const room = () => {
      const { bottom } = this.figure.querySelector(".panes").getBoundingClientRect();
      const bar = document.querySelector("nav")?.offsetHeight ?? 0;
      return { top: Math.max(bottom, bar), bottom: document.documentElement.clientHeight };
    };
    // The videos move with the page until they stick, so the first scroll changes the room that is left.
    for (let turn = 0; turn < 2; turn++) scrollBy(0, excess(control, room()));
  }

  clicked({ target, clientX, clientY }) {
    const track = target.closest(".track");
    const event = track ? nearest(track.children, clientX, clientY) : target.closest("[data-at]");
    if (event) {
      const side = event.closest("[data-side]").dataset.side;
      const listed = this.figure.querySelector(`.log[data-side="${side}"] [data-at="${event.dataset.at}"]`);
      this.seek(Number(event.dataset.at), track ? listed : event);
    } else if (track) {
      const { left, width } = track.getBoundingClientRect();
      this.seek((this.seconds * (clientX - left)) / width);
    }
  }

  toggle() {
    if (!this.playing && this.time >= this.seconds) this.seek(0);
    this.playing = !this.playing && this.videos.length > 0;
    this.align(0);
    this.show();
    cancelAnimationFrame(this.frame);
    this.animate();
  }

  changeSpeed(button) {
    const speed = SPEEDS[(SPEEDS.indexOf(parseFloat(button.textContent)) + 1) % SPEEDS.length];
    button.textContent = `${speed}×`;
    this.videos.forEach((video) => (video.playbackRate = speed));
  }

  seek(time, chosen) {
    this.time = Math.min(Math.max(time, 0), this.seconds);
    this.align(0);
    this.show(chosen);
  }

  animate() {
    this.follow();
    if (this.playing) this.frame = requestAnimationFrame(() => this.animate());
  }

  follow() {
    if (!this.playing) return;
    const [clock] = [...this.videos].sort((one, other) => other.duration - one.duration);
    this.playing = Boolean(clock) && !clock.ended;
    this.time = this.playing ? Math.min(clock.currentTime, this.seconds) : this.seconds;
    if (!this.videos.some((video) => video.seeking)) this.align(DRIFT * (clock?.playbackRate ?? 1), clock);
    this.show();
  }

  align(tolerance, clock) {
    for (const video of this.videos.filter((video) => video !== clock)) {
      const over = this.time >= video.duration;
      const time = over ? video.duration : this.time;
      if (Math.abs(video.currentTime - time) > tolerance) video.currentTime = time;
      // play() would rewind a video that has ended. It rejects when a pause overtakes it, which is no error.
      if (!this.playing || over) video.pause();
      else if (video.paused && !video.ended) video.play().catch(() => {});
    }
  }

  show(chosen) {
    const time = `${this.time.toFixed(2)} s`;
    this.figure.style.setProperty("--progress", this.time / this.seconds);
    this.figure.querySelector(".clock").textContent = time;
    this.scrubber.value = this.time;
    this.scrubber.setAttribute("aria-valuetext", time);
    this.button.setAttribute("aria-label", this.playing ? "Pause" : "Play");
    this.logs.forEach((log) => log.show(this.time, chosen));
    this.figure.querySelectorAll(".view[data-side]").forEach((view) => explain(view, chosen));
  }
}

/** How far to scroll for `element` to lie between `top` and `bottom`. Of one that is too tall, the top is shown. */
function excess(element, { top, bottom }) {
  const box = element.getBoundingClientRect();
  return Math.min(box.top - top - MARGIN, Math.max(box.bottom - bottom + MARGIN, 0));
}

/** Marks overlap, so the one on top need not be the one that was meant. */
function nearest(marks, x, y) {
  const distances = [...marks].map((mark) => {
    const { left, top, width, height } = mark.getBoundingClientRect();
    return Math.hypot(left + width / 2 - x, top + height / 2 - y);
  });
  const least = Math.min(...distances);
  return least <= REACH ? marks[distances.indexOf(least)] : null;
}

/** A recording cannot show an event from before its start or after its end, so it says what it shows instead. */
function explain(view, event) {
  const notice = view.querySelector(".outside");
  const at = Number(event?.dataset.at);
  const late = at - Number(view.dataset.seconds);
  notice.hidden = !(at < 0 || late > 0.1);
  if (notice.hidden) return;
  const [when, frame] = at < 0 ? ["before this recording began", "first"] : ["after this recording ended", "last"];
  const own = event.closest("[data-side]").dataset.side === view.dataset.side;
  const what = own ? event.querySelector(".text").textContent.slice(0, 80) : "The chosen event";
  notice.textContent = `${what}: ${when}. This is its ${frame} frame.`;
}

/** One side's events. However many they are, they are one stop for Tab, and the arrow keys move among them. */
class Log {
  constructor(list) {
    this.list = list;
    this.events = [...list.querySelectorAll("button")];
    list.tabIndex = -1; // Firefox would stop at whatever scrolls
    list.addEventListener("keydown", (event) => this.pressed(event));
  }

  pressed(event) {
    const index = this.events.indexOf(event.target.closest("li")?.firstElementChild);
    const next = { ArrowUp: index - 1, ArrowDown: index + 1, Home: 0, End: this.events.length - 1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    this.events[next]?.focus({ preventScroll: true, focusVisible: true });
    this.events[next]?.click();
  }

  show(time, chosen) {
    const latest = this.events.findLastIndex((event) => Number(event.dataset.at) <= time);
    const index = this.events.includes(chosen) ? this.events.indexOf(chosen) : latest;
    if (index === this.index) return;
    this.index = index;
    const stop = this.events[Math.max(index, 0)];
    this.events.forEach((event, position) => {
      event.classList.toggle("future", position > index);
      event.setAttribute("aria-current", position === index);
      for (const control of event.parentElement.children) control.tabIndex = event === stop ? 0 : -1;
    });
    // Not scrollIntoView(), which would also scroll the page.
    if (stop !== document.activeElement) this.list.scrollTop = stop.offsetTop - this.list.clientHeight / 4;
  }
}

for (const figure of document.querySelectorAll(".recording:has(.timeline)")) new Player(figure);

for (const slider of document.querySelectorAll(".divider input")) {
  slider.addEventListener("input", () => slider.closest(".panes").style.setProperty("--split", `${slider.value}%`));
}

for (const image of document.querySelectorAll(".frame > img")) {
  const failed = () => (image.closest(".view").querySelector(".missing").hidden = false);
  image.addEventListener("error", failed);
  if (image.complete && !image.naturalWidth) failed();
}

// At their actual size, both sides show the same part of the page.
for (const view of document.querySelectorAll(".view")) {
  view.addEventListener("scroll", () => {
    if (view.followed === `${view.scrollLeft} ${view.scrollTop}`) return;
    view.followed = null;
    for (const other of [...view.parentElement.querySelectorAll(".view")].filter((each) => each !== view)) {
      other.scrollTo(view.scrollLeft, view.scrollTop);
      other.followed = `${other.scrollLeft} ${other.scrollTop}`;
    }
  });
}

// Not every browser opens a fold for a link that leads into it.
document.addEventListener("click", ({ target }) => {
  const place = document.getElementById(target.closest("a[href^='#']")?.getAttribute("href").slice(1));
  for (let fold = place?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
});
