//! What `js/browser.ts` does with the user's machine. Its functions are documented there.

use js_sys::Promise;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(raw_module = "porthole-browser")]
extern "C" {
    #[wasm_bindgen(js_name = droppedFiles)]
    pub fn dropped_files(data: &JsValue) -> Promise;
    #[wasm_bindgen(js_name = copyText)]
    pub fn copy_text(text: &str) -> Promise;
    #[wasm_bindgen(js_name = saveText)]
    pub fn save_text(name: &str, text: &str);
}
