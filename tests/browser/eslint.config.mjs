import { createRequire } from "node:module";

const require = createRequire(new URL("../../build/node/", import.meta.url));
const { rules } = require("@eslint/js").configs.recommended;
const strict = { ...rules, eqeqeq: "error", "prefer-const": "error", "no-eval": "error", "no-undef": "off" };
const noMarkup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property }));

export default [
  { files: ["**/*.mjs"], rules: strict },
  {
    // These share one scope, in which tsc checks the names.
    files: ["**/*.js"],
    languageOptions: { sourceType: "script" },
    rules: {
      ...strict,
      "no-unused-vars": ["error", { vars: "local" }],
      "no-restricted-properties": ["error", ...noMarkup],
    },
  },
  { files: ["**/*.css"], language: "css/css", ...require("@eslint/css").default.configs.recommended },
  // Some of their variables are in palette.css.
  {
    files: ["**/{flame,page}.css"],
    rules: { "css/no-invalid-properties": ["error", { allowUnknownVariables: true }] },
  },
];
