import js from "@eslint/js";
import typescript from "typescript-eslint";

const node = Object.fromEntries(["Buffer", "console", "process", "URL"].map((name) => [name, "readonly"]));

export default typescript.config(
  { ignores: ["target/", "dist/", "test-results/", "web/backstage/lib/"] },
  js.configs.recommended,
  typescript.configs.recommended,
  { files: ["**/*.js", "**/*.mjs"], languageOptions: { globals: node } },
  {
    files: ["**/*.cjs"],
    languageOptions: { sourceType: "commonjs" },
    rules: { "@typescript-eslint/no-require-imports": "off" },
  },
  // These run in a browser, and tsc checks their names.
  { files: ["web/package/*.js", "examples/**/*.js"], rules: { "no-undef": "off" } },
  {
    files: ["**/*.ts"],
    // Its types are Backstage's, which only `cargo xtask try-backstage` installs.
    ignores: ["web/backstage/**"],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      // An assertion that is not awaited cannot fail its test.
      "@typescript-eslint/no-floating-promises": "error",
      // Playwright reads a fixture's needs from this pattern.
      "no-empty-pattern": ["error", { allowObjectPatternsAsParameters: true }],
    },
  },
);
