// What the panel has to say about the open case. News ends with the case that it was about.
import { element, holding } from "../dom.js";
import { pageWanted } from "../shared/connection.js";
import { button, needsDrawing } from "../shared/parts.js";
import { asServerError, call, page } from "../shared/server.js";

/** @import { Notice, View } from "../types.js" */
/**
 * @typedef {object} Alert
 * @property {"error" | "notice" | "warning"} kind
 * @property {string} text
 * @property {{ label: string, act: () => void }} [offer]
 */

export class Alerts {
  /** @type {Alert[]} */
  news = [];
  /** @type {{ image: string, model: string | null }} a bundled model that knows such images */
  #better = { image: "", model: null };

  /** @param {import("./review-panel.js").Panel} panel */
  constructor(panel) {
    this.panel = panel;
  }

  /** @param {Alert[]} news in place of the earlier */
  tell(...news) {
    this.news = news;
    this.draw();
  }

  draw() {
    const { $, live } = this.panel;
    const alerts = [...this.news, ...(live ? this.#about(live) : [])];
    if (!needsDrawing($("alerts"), [alerts, live?.case.number])) return;
    const nodes = alerts.map(({ kind, text, offer }) => {
      const node = element("p", kind, text);
      return offer ? holding(node, button(offer.label, offer.act)) : node;
    });
    $(live ? "early-alerts" : "alerts").replaceChildren();
    $(live ? "alerts" : "early-alerts").replaceChildren(...nodes);
  }

  /** @param {View} view */
  #about(view) {
    /** @type {Alert[]} */
    const alerts = view.notices.map((notice) => {
      const sign = notice.topic === "flag" ? "⚑ " : notice.kind === "warning" ? "⚠ " : "";
      return { kind: notice.kind, text: sign + notice.text, offer: this.#offerFor(notice, view) };
    });
    const mayHandOver = view.model?.unusual && view.saved && !view.study;
    return mayHandOver ? [...this.#otherModels(view), ...alerts] : alerts;
  }

  /**
   * @param {Notice} notice
   * @param {View} view
   * @returns {Alert["offer"]}
   */
  #offerFor({ topic, reviewer }, view) {
    const { panel } = this;
    if (topic === "flag") {
      return { label: "Resolve", act: () => panel.actions.act("resolve", { people: [reviewer] }) };
    }
    if (topic === "acceptance") {
      return { label: "Withdraw it and see the model's", act: () => panel.actions.act("withdraw") };
    }
    if (topic !== "dispute") return undefined;
    const query = new URLSearchParams({ project: page.projectName, case: `${view.case.number}` });
    return { label: "Compare the answers", act: () => location.assign(`adjudicate?${query}`) };
  }

  /**
   * For an unfamiliar image: a project of one's own, the model that this project's points to, and
   * one that finds the image familiar.
   * @param {View} view
   */
  #otherModels(view) {
    const { navigator } = this.panel;
    const advised = view.model?.advised;
    const familiar = this.#betterModel(view);
    /** @type {Alert[]} */
    const alerts = [];
    if (navigator.isHandingOver) return alerts;
    if (view.model?.name === page.projectName) {
      const text = `This is saved in “${page.projectName}”. To teach a model your own kind of image:`;
      const offer = { label: "Start a project", act: () => pageWanted.emit("new_project") };
      alerts.push({ kind: "notice", text, offer });
    }
    if (advised && advised.name !== familiar) {
      const { name, expects, downloads } = advised;
      const text = [
        `The model “${name}” may suit this image.`,
        expects,
        downloads && "Its first use needs a download.",
      ];
      const offer = { label: `Review it with “${name}”`, act: () => navigator.handOver(name) };
      alerts.push({ kind: "notice", text: text.filter(Boolean).join(" "), offer });
    }
    if (familiar) {
      const text = `The model “${familiar}” knows images like this.`;
      const offer = { label: "Review it with that", act: () => navigator.handOver(familiar) };
      alerts.push({ kind: "notice", text, offer });
    }
    return alerts;
  }

  /** @param {View} view */
  #betterModel({ case: { image } }) {
    const atCase = this.panel.atCase();
    if (atCase && this.#better.image !== image) {
      /** @type {{ image: string, model: string | null }} */
      const better = { image, model: null };
      this.#better = better;
      call("better-model", atCase).then((model) => {
        better.model = model;
        this.draw();
      }, asServerError);
    }
    return this.#better.model;
  }
}
