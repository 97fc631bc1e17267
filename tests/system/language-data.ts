import { installWithApt } from "./apt.ts";

/** Tests of recognition need Tesseract's French data and a font to draw with. On Debian they install both. */
export default function setup() {
  const wanted = [
    "/usr/share/tesseract-ocr/5/tessdata/fra.traineddata",
    "/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf",
  ];
  installWithApt(
    ["tesseract-ocr-fra", "tesseract-ocr-eng", "fonts-dejavu-core", "fontconfig-config"],
    wanted,
  );
}
